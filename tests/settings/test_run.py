import pytest

from fitflow.settings.errors import InputError, redact_credentials
from fitflow.settings.run import load_settings


def test_config_paths_are_relative_to_file_and_options_override_it(tmp_path):
    (tmp_path / "run.toml").write_text(
        'data = "homes.csv"\ntarget = "price"\nsplit-by-time = "sold"\ndegree = [1, 2]\nseed = 3'
    )
    settings = load_settings(tmp_path / "run.toml", seed=4, penalty="ridge,lasso")
    assert (settings.data, settings.model_name, settings.split_by_time) == (tmp_path / "homes.csv", "homes", "sold")
    assert (settings.degree, settings.seed, settings.penalty) == ((1, 2), 4, ("ridge", "lasso"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"degre": 2}, "no setting 'degre'. Did you mean 'degree'"),
        ({"split": "6:0:2"}, "positive shares"),
        ({"alpha": -1}, "alpha cannot be"),
        ({"alpha": "nan"}, "alpha cannot be"),
        ({"name": "a/b"}, "such as 'a-b'"),
        ({"terms": "smooth", "degree": 2}, "need polynomial terms"),
        ({"solver": "normal", "eta0": 0.1}, "need --solver"),
    ],
)
def test_invalid_settings_raise(options, message):
    with pytest.raises(InputError, match=message):
        load_settings(target="price", **options)


def test_credentials_are_redacted_from_uris():
    text = "at postgresql://ann:p@ss@db/runs and http://host/?token=abc&x=1"
    assert redact_credentials(text) == "at postgresql://***@db/runs and http://host/?token=***&x=1"
