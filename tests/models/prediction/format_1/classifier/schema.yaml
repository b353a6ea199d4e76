schema_type: dataframe
api: pandas
columns:
  area:
    dtype: float64
    nullable: true
  age:
    dtype: float64
    nullable: true
  layout:
    dtype: string[pyarrow]
    nullable: true
  lat:
    dtype: float64
    nullable: true
  lon:
    dtype: float64
    nullable: true
  sold:
    dtype: datetime64[ns]
    nullable: true
  lift:
    dtype: boolean
    nullable: true
  district:
    dtype: string[pyarrow]
    nullable: true
