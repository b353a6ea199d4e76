"""The compiled inner loop of gradient descent: one update, and one pass of updates over mini-batches."""

import numpy as np

from ..losses.base import LossKernel
from ..parallel import compile_kernel

UPDATE_RULES = ("auto", "constant", "adaptive", "optimal", "invscaling", "adam", "rmsprop")
AUTO, CONSTANT, ADAPTIVE, OPTIMAL, INVSCALING, ADAM, RMSPROP = range(len(UPDATE_RULES))
# Indices into `parameters`, the optimiser's scalars.
LEARNING_RATE, STEP_COUNT, DECAY, STEP_OFFSET, L1, L2, USES_CUMULATIVE_L1 = range(7)
# Indices into `state`, the optimiser's arrays. Each has the shape of the coefficients.
FIRST_MOMENT, SECOND_MOMENT, TOTAL_L1, APPLIED_L1 = range(4)


@compile_kernel
def apply_update(w: np.ndarray, gradient: np.ndarray, rule: int, parameters: np.ndarray, state: np.ndarray) -> None:
    """Take one proximal step on w, which has a row per output and the intercepts in column 0.

    `gradient` is overwritten with each coefficient's L1 threshold.
    """
    parameters[STEP_COUNT] += 1
    rate, t, l1, l2 = parameters[LEARNING_RATE], parameters[STEP_COUNT], parameters[L1], parameters[L2]
    if rule == OPTIMAL:
        rate = 1 / (parameters[DECAY] * (parameters[STEP_OFFSET] + t - 1))
    elif rule == INVSCALING:
        rate /= t ** parameters[DECAY]
    for k in range(len(w)):
        row, row_gradient, thresholds, intercept = w[k], gradient[k], gradient[k], w[k, 0]
        if rule < ADAM:
            intercept -= rate * row_gradient[0]
            weight_decay = max(0.0, 1 - rate * l2)
            for j in range(len(row)):
                row[j] = weight_decay * row[j] - rate * row_gradient[j]
                row_gradient[j] = rate * l1
        else:  # Adam (Kingma and Ba, 2015). RMSProp is the same without momentum or bias correction.
            first_moment, second_moment = state[FIRST_MOMENT, k], state[SECOND_MOMENT, k]
            beta_1, beta_2 = (0.9, 0.999) if rule == ADAM else (0.0, 0.9)
            correction_1, correction_2 = (1 - beta_1**t, 1 - beta_2**t) if rule == ADAM else (1.0, 1.0)
            for j in range(len(row)):
                derivative = row_gradient[j] + (l2 * row[j] if j else 0.0)
                first_moment[j] = beta_1 * first_moment[j] + (1 - beta_1) * derivative
                second_moment[j] = beta_2 * second_moment[j] + (1 - beta_2) * derivative * derivative
                coordinate_rate = rate / (np.sqrt(second_moment[j] / correction_2) + 1e-8)
                row[j] -= coordinate_rate * first_moment[j] / correction_1
                row_gradient[j] = coordinate_rate * l1
            intercept = row[0]
        if l1 and parameters[USES_CUMULATIVE_L1]:
            # The cumulative penalty of Tsuruoka, Tsujii and Ananiadou (2009) keeps zeros at zero under noisy steps.
            total, applied = state[TOTAL_L1, k], state[APPLIED_L1, k]
            for j in range(len(row)):
                total[j] += thresholds[j]
                if row[j] > 0:
                    shrunk = max(0.0, row[j] - total[j] - applied[j])
                else:
                    shrunk = min(0.0, row[j] + total[j] - applied[j])
                applied[j] += shrunk - row[j]
                row[j] = shrunk
        elif l1:
            for j in range(len(row)):
                row[j] = max(0.0, row[j] - thresholds[j]) + min(0.0, row[j] + thresholds[j])
        row[0] = intercept


@compile_kernel
def run_minibatches(
    z: np.ndarray,
    reference_means: np.ndarray,
    weights: np.ndarray,
    reference_gradient: np.ndarray,
    loss_kernel: LossKernel,
    has_identity_link: bool,
    batch_size: int,
    w: np.ndarray,
    rule: int,
    parameters: np.ndarray,
    state: np.ndarray,
) -> None:
    """Step along reference_gradient + mean(weight·(mean − reference_mean)·z) for each mini-batch of the rows z.

    With the targets as reference means and a zero reference gradient, that is plain SGD. With the means and the full
    gradient of a snapshot, it is SVRG (Johnson and Zhang, 2013).
    """
    gradient = np.empty_like(w)
    buffer_shape = min(batch_size, len(z)), len(w)
    linear_predictor, losses = np.empty(buffer_shape), np.empty(buffer_shape[0])
    means = linear_predictor if has_identity_link else np.empty(buffer_shape)
    for start in range(0, len(z), batch_size):
        row_count = min(batch_size, len(z) - start)
        for i in range(row_count):
            row = z[start + i]
            for k in range(len(w)):
                total, coefficients = 0.0, w[k]
                for j in range(len(row)):
                    total += coefficients[j] * row[j]
                linear_predictor[i, k] = total
        if not has_identity_link:
            loss_kernel(row_count, linear_predictor, linear_predictor, losses, means)  # only the means are used
        for i in range(row_count):
            row = z[start + i]
            for k in range(len(w)):
                # Dividing by batch_size damps a short last batch, whose noise is too large for the learning rate.
                error = weights[start + i] * (means[i, k] - reference_means[start + i, k]) / batch_size
                result, partial_sum = gradient[k], reference_gradient[k] if i == 0 else gradient[k]
                for j in range(len(row)):
                    result[j] = partial_sum[j] + error * row[j]
        apply_update(w, gradient, rule, parameters, state)
