"""The GAM's tuning constants. Prior variances are relative to the dispersion."""

# Main effects
MAX_KNOTS = 28  # of one number's spline
MAX_CLASSIFIER_KNOTS = 16
MIN_ROWS_PER_KNOT = 8
MAX_TOTAL_KNOTS = 1500  # on a wide table the splines share this many
# A linear term is flat beyond these tail fractions, where its spline takes over.
LINEAR_TAIL_FRACTION, LOG_LINEAR_TAIL_FRACTION = 0.02, 0.002

# The core: the columns that get a dense Gram matrix
MAX_CORE_LEVELS_PER_CATEGORY, MAX_CORE_LEVELS = 150, 1000
MAX_CORE_GRID_RESOLUTION = 16
MAX_CORE_INTERACTION_CELLS = 72

# Spatial grids. A resolution counts the cells across the central 96% of the coordinates.
GRID_RESOLUTIONS = tuple(2**exponent for exponent in range(3, 13))
GRID_EXTENT = 5  # a grid spans this many times those central coordinates
MAX_CELLS_PER_LOCATION = 0.6  # no finer grid is added once the occupied cells reach this fraction of the locations

# The spline prior: a Matérn 3/2 kernel over the knots' ranks, plus an exponential kernel for small-scale variation
ROUGH_KERNEL_VARIANCE, ROUGH_KERNEL_RATE = 0.02, 8
MEAN_VARIANCE = 0.02  # of a marginal basis's mean, which is otherwise left to the intercept and the main effects

# Marginal likelihood
INITIAL_VARIANCE, INITIAL_ROUNDS = 0.1, 2
CLASSIFIER_INITIAL_VARIANCE, CLASSIFIER_ROUNDS = 0.3, 5
MIN_VARIANCE, MAX_VARIANCE = 1e-9, 1e6
MAX_LINK_VARIANCE = 100  # under a logit or log link, where separation would drive a variance to infinity
MAX_VARIANCE_RATIO = 30  # between consecutive rounds
OVER_RELAXATION = 1.2  # the exponent of each update, because the fixed-point iteration converges slowly
MAX_POOLING_WEIGHT = 3  # the degrees of freedom beyond which a term has no more weight in its kind's mean variance
POOLED_VARIANCE_FACTOR = 1.5  # each term gets one pseudo-observation of this multiple of that mean
MIN_TERM_EDF = 0.5  # a regression drops a term with fewer degrees of freedom, unless it is linear or a category
PROBE_COUNT = 3  # Hutchinson probes for the tail's degrees of freedom

# Robust weights, in robust standard deviations
HUBER_THRESHOLD = 2.5
REDESCENDING_THRESHOLD = 10.0

# Interaction search
INTERACTIONS_PER_ROUND = (24, 12)
MAX_SCREENED_FIELDS = 24  # the strongest fields, among which pairs and ratios are sought
MAX_RATIOS, RATIO_KNOTS = 6, 12
INTERACTION_KNOTS, INTERACTION_RANK_KNOTS, INTERACTION_GRID_RESOLUTION = 6, 12, 16
MAX_FINE_FIELDS, FINE_KNOTS, MAX_FINE_PARTNER_CELLS = 6, 24, 12  # for sharp peaks, such as hour × weekday
MIN_LOG_EVIDENCE = 1.0
SCREENING_VARIANCES = tuple(4.0**exponent for exponent in range(-7, 1))

# Solvers
CG_TOLERANCE = 1e-3  # the mean squared error of the fitted values, relative to the dispersion
INNER_TOLERANCE_FACTOR = 0.01  # where IRLS iterates, its stopping rule needs more accurate steps
MAX_CG_ITERATIONS = 500
IRLS_TOLERANCE = 1e-4  # the last step's predicted decrease, relative to the objective
MAX_IRLS_ITERATIONS, MAX_STEP_HALVINGS = 100, 30
MAX_STREAM_PASSES = 200  # per Newton step
MAX_PRECONDITIONER_ITERATIONS = 60
THIN_COLUMN_WEIGHT = 2  # below about this many sample rows, a column is preconditioned by its weight in the stream

# Prediction variance
MAX_LEVEL_VARIANCE = 10.0
GRID_VARIANCE_FACTOR = 0.4  # B-splines overlap, and grids of several resolutions describe the same location
