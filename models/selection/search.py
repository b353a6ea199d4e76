"""Fits every candidate that the settings ask for, and the reference models that the diagnosis needs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain, product

import numpy as np

from ...data.streams.thread_pool import submit_background_task
from ...settings.errors import InputError
from ...settings.run import Settings
from ..candidate import Candidate, get_best_candidate, get_regularization_path, pool_folds
from ..polynomial.grid import PolynomialGrid
from ..polynomial.spec import PolynomialSpec
from ..solvers.options import DESCENT_SOLVERS, SolverOptions
from .plan import DEFAULT_DEGREES, MAX_SEARCHED_DEGREE, SearchPlan

_MAX_GRID_EXTENSIONS = 3
# The grid is extended only if its best score is within this factor of the GAM's.
_MAX_RATIO_TO_GAM = 1.1
# A degree ties with the best within this fraction, and a higher degree must gain as much.
_DEGREE_MARGIN = 0.02
# From this many training rows, over all folds, a GAM is fitted on one target scale only.
_MIN_ROWS_FOR_ONE_SCALE = 1500


@dataclass(frozen=True)
class SearchResult:
    candidates: list[Candidate]
    notes: list[str]


def run_search(plan: SearchPlan) -> SearchResult:
    settings, solvers = plan.settings, _list_solvers(plan.settings)
    scalers = (settings.scaler or ("standard",)) if plan.includes_polynomials else ()
    grids = [_build_grid(plan, scaler) for scaler in scalers]
    wait_for_grids = submit_background_task(lambda: [plan.fit_grid(grid) for grid in grids])
    references = []
    if settings.pins_polynomial or not plan.includes_polynomials:
        references = plan.fit_reference_polynomials(max(settings.degree, default=1))

    log_targets = _choose_gam_log_targets(plan, lambda: [*chain(*wait_for_grids()), *references])
    candidates = [replace(each, is_eligible=plan.includes_gam) for log in log_targets for each in plan.fit_gam(log)]
    gam_loss = min((e.validation_loss for e in candidates if e.is_eligible and e.is_successful), default=np.inf)

    extension_notes = []
    for grid, exact in zip(grids, wait_for_grids(), strict=True):
        exact, notes = _extend_grid(plan, grid, exact, gam_loss)
        extension_notes += notes
        candidates += [replace(each, is_eligible="auto" in solvers) for each in exact]
        candidates += _fit_descent_candidates(plan, exact, [each for each in solvers if each in DESCENT_SOLVERS])
    _require_successful_candidate(candidates)

    max_degree = max(each.hyperparameters.degree or 1 for each in candidates)
    limit_notes = [note.text for note in plan.limit_notes if note.degree <= max_degree and plan.includes_polynomials]
    fitted = {each.hyperparameters for each in candidates}
    references = [each for each in references if each.hyperparameters not in fitted]
    return SearchResult(candidates + references, limit_notes + extension_notes)


def _list_solvers(settings: Settings) -> list[str]:
    """In the result, `auto` stands for the exact solver."""
    if "all" in settings.solver:
        return ["auto", *DESCENT_SOLVERS]
    solvers = [solver if solver in DESCENT_SOLVERS else "auto" for solver in settings.solver] or ["auto"]
    return ["batch"] if settings.tunes_descent and set(solvers) == {"auto"} else solvers


def _build_grid(plan: SearchPlan, scaler: str) -> PolynomialGrid:
    settings = plan.settings
    l1_ratio_by_penalty = {"none": None, "ridge": 0.0, "lasso": 1.0, "elastic-net": settings.l1_ratio}
    penalties = settings.penalty or list(l1_ratio_by_penalty)
    if not settings.penalty and (settings.alpha or plan.task.is_classification):
        penalties = penalties[1:]  # an unpenalised classifier diverges wherever its classes are separable
    alphas = np.array(sorted(set(settings.alpha) - {0}, reverse=True))
    l1_ratios = [l1_ratio_by_penalty[name] for name in penalties if len(alphas) or not settings.alpha]
    l1_ratios = list(dict.fromkeys([*l1_ratios, None] if 0 in settings.alpha else l1_ratios))
    paths = [(log, ratio) for log in plan.log_targets for ratio in l1_ratios if ratio is not None]
    return PolynomialGrid(
        expansion=replace(plan.expansion, scaler=scaler),
        degrees=sorted(settings.degree) or [degree for degree in DEFAULT_DEGREES if degree <= plan.expansion.degree],
        log_targets=plan.log_targets,
        l1_ratios=l1_ratios,
        alphas=dict.fromkeys(paths, alphas) if len(alphas) else {},
        max_iter=None if set(_list_solvers(settings)) & set(DESCENT_SOLVERS) else settings.max_iter,
    )


def _choose_gam_log_targets(plan: SearchPlan, get_polynomials: Callable[[], list[Candidate]]) -> list[bool]:
    """On a long table, use the metric's scale, or else that of the best polynomial."""
    if len(plan.log_targets) == 1 or len(plan.folds[0].train) * len(plan.folds) < _MIN_ROWS_FOR_ONE_SCALE:
        return plan.log_targets
    return [plan.task.metric.name == "rmsle" or get_best_candidate(get_polynomials()).hyperparameters.log_target]


def _extend_grid(
    plan: SearchPlan, grid: PolynomialGrid, candidates: list[Candidate], gam_loss: float
) -> tuple[list[Candidate], list[str]]:
    """Add candidates while the best is competitive, and lies at an edge of the grid that the user has not fixed."""
    compute_score, top_degree, notes = plan.task.metric.compute_score, max(grid.degrees), []
    max_degree = top_degree if plan.settings.degree else min(MAX_SEARCHED_DEGREE, plan.expansion.degree)
    for _ in range(_MAX_GRID_EXTENSIONS):
        best = get_best_candidate(candidates)
        best_score = compute_score(best.validation_loss)
        if best_score > _MAX_RATIO_TO_GAM * compute_score(gam_loss):
            break
        top_best = get_best_candidate([each for each in candidates if each.hyperparameters.degree == top_degree])
        # A top degree that only ties can still precede a better one: x³ adds nothing to an even function, but x⁴ may.
        if top_degree < max_degree and compute_score(top_best.validation_loss) <= (1 + _DEGREE_MARGIN) * best_score:
            higher_grid = replace(grid, degrees=[top_degree + 1], log_targets=[best.hyperparameters.log_target])
            if higher := _fit_grid_if_better(plan, higher_grid, (1 - _DEGREE_MARGIN) * best_score):
                candidates, top_degree = candidates + higher, top_degree + 1
                notes.append(f"The best fit was at the edge of the grid, so degree {top_degree} was tried too.")
                continue
            max_degree = top_degree
        if (extension := _make_path_extension(plan, grid, best, candidates)) is None:
            break
        candidates = candidates + plan.fit_grid(extension)
        notes.append(
            f"α={best.hyperparameters.alpha:.3g} was best and at the end of its path, so the path was extended."
        )
    return candidates, notes


def _fit_grid_if_better(plan: SearchPlan, grid: PolynomialGrid, required_score: float) -> list[Candidate]:
    """Newton paths are expensive, so the first of them decides whether the others are fitted."""
    trial_count = len(grid.l1_ratios) if plan.task.loss.is_quadratic else 1
    candidates = plan.fit_grid(replace(grid, l1_ratios=grid.l1_ratios[:trial_count]))
    if plan.task.metric.compute_score(get_best_candidate(candidates).validation_loss) >= required_score:
        return []
    remaining = grid.l1_ratios[trial_count:]
    return candidates + (plan.fit_grid(replace(grid, l1_ratios=remaining)) if remaining else [])


def _make_path_extension(
    plan: SearchPlan, grid: PolynomialGrid, best: Candidate, candidates: list[Candidate]
) -> PolynomialGrid | None:
    """Return a grid that continues the path of `best` beyond its end, if `best` is at an end that can continue."""
    spec = best.spec
    assert isinstance(spec, PolynomialSpec)
    if plan.settings.alpha or not (alpha := spec.penalty.alpha):
        return None
    path_alphas = [each.hyperparameters.alpha or 0 for each in get_regularization_path(best, candidates)]
    can_weaken = None not in grid.l1_ratios and len(path_alphas) > 1 and not plan.task.is_classification
    if can_weaken and alpha == min(path_alphas):
        factors = np.geomspace(0.3, 1e-3, 5)
    elif spec.penalty.name == "ridge" and alpha == max(path_alphas):
        factors = np.geomspace(100, 3, 4)
    else:
        return None
    return replace(
        grid,
        degrees=[spec.expansion.degree],
        log_targets=[spec.log_target],
        l1_ratios=[spec.penalty.l1_ratio],
        alphas={(spec.log_target, spec.penalty.l1_ratio): alpha * factors},
    )


def _fit_descent_candidates(plan: SearchPlan, exact: list[Candidate], solvers: list[str]) -> list[Candidate]:
    """Run each descent solver on each penalty, at the α and degree that were best with the exact solver."""
    settings, candidates = plan.settings, []
    penalties = dict.fromkeys(each.hyperparameters.penalty for each in exact)
    for solver, learning_rate, eta0, penalty in product(
        solvers, settings.learning_rate or ["auto"], settings.eta0 or [None], penalties
    ):
        options = SolverOptions(
            solver=solver,
            learning_rate=learning_rate,
            eta0=eta0,
            power_t=settings.power_t,
            max_iter=settings.max_iter,
            tol=settings.tol,
            batch_size=settings.batch_size,
            n_iter_no_change=settings.n_iter_no_change,
            seed=settings.seed,
        )
        remaining = [each for each in exact if each.hyperparameters.penalty == penalty]
        while remaining:
            # Each degree that the user named is fitted. Otherwise a lower, better conditioned one is only a fallback.
            top_degree = max(each.hyperparameters.flexibility for each in remaining)
            choices = [e for e in remaining if e.hyperparameters.degree == top_degree] if settings.degree else remaining
            spec = get_best_candidate(choices).spec
            assert isinstance(spec, PolynomialSpec)
            spec = replace(spec, options=options)
            candidates += pool_folds([[spec.fit_candidate(f, plan.task, settings.early_stopping)] for f in plan.folds])
            if candidates[-1].is_successful and not settings.degree:
                break
            remaining = [each for each in remaining if each.hyperparameters.flexibility < spec.expansion.degree]
    return candidates


def _require_successful_candidate(candidates: list[Candidate]) -> None:
    eligible = [each for each in candidates if each.is_eligible]
    if not any(each.is_successful for each in eligible):
        failures = "; ".join(dict.fromkeys(f"{each.hyperparameters.family} {each.status}" for each in eligible))
        reason = failures or "these classes and columns make too many smooth terms"
        raise InputError(f"No fit can be selected: {reason}. Change --eta0 or --max-iter, or scale the columns.")
