schema_type: dataframe
api: pandas
columns:
  area_sqm:
    dtype: float64
  built:
    dtype: datetime64[ns]
  sold:
    dtype: datetime64[ns]
  pool:
    dtype: boolean
  vacancy:
    dtype: float64
  zip:
    dtype: string[pyarrow]
  district:
    dtype: string[pyarrow]
  layout:
    dtype: string[pyarrow]
  price:
    dtype: float64
