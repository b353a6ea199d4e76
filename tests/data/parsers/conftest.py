import pyarrow as pa
import pytest

from fitflow.data.parsers.conventions import Conventions
from fitflow.data.parsers.type_inference import InferenceOptions, infer_parsers
from fitflow.data.rows import Labels


@pytest.fixture(scope="session")
def infer_parser():
    """Infer the parser of one column of text. `conventions` are the fields of `Conventions`."""

    def infer(cells, name="x", kind=None, **conventions):
        options = InferenceOptions(Conventions(**conventions), kinds={name: kind} if kind else {}, required={name})
        return infer_parsers({name: pa.array(cells * 3, pa.string())}, len(cells), options).parsers[name]

    return infer


@pytest.fixture(scope="session")
def parse_cells(infer_parser):
    """Return the fields of `cells` as lists, with a parser inferred from `training_cells` or from `cells`."""

    def parse(cells, training_cells=None, **options):
        fields = infer_parser(training_cells or cells, **options).parse(pa.array(cells, pa.string())).fields
        return {
            name.removeprefix("x: "): (values.to_text() if isinstance(values, Labels) else values).tolist()
            for name, values in fields.items()
        }

    return parse
