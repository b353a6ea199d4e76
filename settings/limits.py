"""Sizes past which input is refused, and the budgets that bound a run. docs/files.md states the limits to users."""

MAX_COLUMNS = 2_000
MAX_CELL_CHARACTERS = 100_000
MAX_LINE_BYTES = 2**20
MAX_COMPOUND_CHARACTERS = 1_000
MAX_COMPOUND_PARTS = 32
MAX_LEVELS = 40_000
MAX_WORKBOOK_BYTES = 2**30
MAX_WORKBOOK_CELLS = 50_000_000
MAX_WORKBOOK_CHARACTERS = 200_000_000
MAX_CLASSES = 100
MAX_DEGREE = 50
MAX_TERMS = 5_000
# Newton's method solves for all classes at once, so by default their terms share this many coefficients.
MAX_CLASSIFIER_COEFFICIENTS = 1_000
MIN_ROWS = 10

# Types, knots and pairs are chosen on this many rows; fits and scores use them all.
SAMPLE_ROWS = 100_000
# The sample of raw cells, from which types are inferred, is also bounded in bytes.
RAW_SAMPLE_BYTES = 128 * 2**20
# A batch of text is bounded in bytes. A batch of typed columns is bounded in both rows and bytes.
TEXT_BATCH_BYTES = 16 * 2**20
BATCH_ROWS = 250_000
TYPED_BATCH_BYTES = 48 * 2**20
# A cached stream holds this much in memory, and the rest in a temporary file.
MAX_CACHE_BYTES = 128 * 2**20
