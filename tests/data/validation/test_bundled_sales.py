import numpy as np
import pandas as pd
import pytest

from fitflow.models.prediction.predict import predict_frame
from fitflow.settings.errors import InputError


def bundle_homes(frame, sizes):
    sale_ids = np.repeat(np.arange(len(frame)), np.resize(sizes, len(frame)))[: len(frame)]
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(sale_ids // 3, "D")
    return frame.assign(sale_id=sale_ids + 5000, sold=dates, price=frame.price.groupby(sale_ids).transform("sum"))


@pytest.mark.parametrize("absent_column", ["sold", "sale_id"])
def test_total_price_on_each_building_does_not_bias_model(homes, fit, prepare, absent_column):
    frame = bundle_homes(homes(700), sizes=[1, 2, 1, 3]).drop(columns=absent_column)
    run = fit(frame)
    assert run.row_counts["usable"] == pytest.approx(200, abs=2)
    home = frame[:1].assign(area=100, age=0, district="North")
    assert predict_frame(run.model, home).prediction[0] == pytest.approx(300_000, rel=0.04)
    assert prepare(frame, keep_bundled_sales=True).statistics.usable_count == 700


def test_home_listed_twice_at_one_price_is_kept(homes, prepare):
    frame = homes().assign(id=np.arange(400) * 7 + 5000, views=10)
    assert prepare(pd.concat([frame, frame[:150].assign(views=90)])).statistics.usable_count == 550


def test_table_of_only_bundled_sales_raises(homes, prepare):
    with pytest.raises(InputError, match="sum of their 'area'.*--keep-bundled-sales"):
        prepare(bundle_homes(homes(700), sizes=[2, 3, 5]))
