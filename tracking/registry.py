"""Registered models: their versions, and the champion alias."""

from filelock import FileLock
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from ..data.target import Target
from ..models.prediction.model import Model
from ..runtime.locks import make_process_lock
from ..settings.errors import InputError, format_suggestion
from .runs import Run
from .store import Store

CHAMPION_ALIAS = "champion"
MODEL_ARTIFACT_PATH = "model"
_CHAMPION_HISTORY_TAG, _MAX_CHAMPION_HISTORY = "fitflow.earlier_champions", 100


def lock_model(store: Store, name: str) -> FileLock:
    """Hold this lock to register a version or to move the alias."""
    return make_process_lock("register", store.uri, name)


def check_model_target(store: Store, name: str, target: Target) -> None:
    """All versions of a model must have the same target and task, so that they can be compared."""
    if (registered := _find_model(store, name)) is None:
        return
    tags = registered.tags
    if (tags.get("target"), tags.get("task")) != (target.name, target.task):
        raise InputError(
            f"The model '{name}' is a {tags.get('task', 'model')} of '{tags.get('target', 'something else')}', and "
            f"this run is a {target.task} of '{target.name}'. Give it another --name."
        )


def get_champion(store: Store, name: str) -> ModelVersion | None:
    registered = _find_model(store, name)
    if registered is None or CHAMPION_ALIAS not in registered.aliases:
        return None
    return store.client.get_model_version(name, registered.aliases[CHAMPION_ALIAS])


def register_version(run: Run, name: str, model: Model) -> str:
    """Return the new version. Call this only once the model's artifacts are complete."""
    check_model_target(run.store, name, model.target)
    if _find_model(run.store, name) is None:
        run.store.client.create_registered_model(name, {"target": model.target.name, "task": model.target.task})
    source = f"{run.artifact_uri}/{MODEL_ARTIFACT_PATH}"
    return str(run.store.client.create_model_version(name, source, run.id, description=model.description).version)


def promote_version(store: Store, name: str, version: str | None) -> tuple[str | None, str]:
    """Move the alias to `version`, or back to the previous champion if that is None. Return the old and new version."""
    registered = _get_model(store, name)
    current = str(registered.aliases[CHAMPION_ALIAS]) if CHAMPION_ALIAS in registered.aliases else None
    history = registered.tags.get(_CHAMPION_HISTORY_TAG, "").split()
    if version is None and not history:
        raise InputError(f"'{name}' has had no earlier champion to go back to.")
    promoted = str(resolve_version(store, f"{name}/{version or history.pop()}").version)
    if version is not None and current not in (None, promoted):
        history.append(current)
    store.client.set_registered_model_alias(name, CHAMPION_ALIAS, promoted)
    store.client.set_registered_model_tag(name, _CHAMPION_HISTORY_TAG, " ".join(history[-_MAX_CHAMPION_HISTORY:]))
    return current, promoted


def resolve_version(store: Store, reference: str) -> ModelVersion:
    """`reference` is NAME for its champion, NAME/VERSION, NAME/latest or NAME@ALIAS, optionally after `models:/`."""
    path, _, alias = reference.removeprefix("models:/").partition("@")
    name, _, version = path.partition("/")
    aliases, alias = _get_model(store, name).aliases, alias or CHAMPION_ALIAS
    if version == "latest":
        return max(store.client.search_model_versions(f"name = '{name}'"), key=lambda each: int(each.version))
    if not version and alias not in aliases:
        raise InputError(f"'{name}' has no {alias}. Give a version, as in {name}/1, or run fitflow promote.")
    try:
        return store.client.get_model_version(name, version or aliases[alias])
    except MlflowException:
        raise InputError(f"'{name}' has no version {version}. fitflow runs lists them.") from None


def _find_model(store: Store, name: str) -> RegisteredModel | None:
    try:
        return store.client.get_registered_model(name)
    except MlflowException as error:
        if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            return None
        raise


def _get_model(store: Store, name: str) -> RegisteredModel:
    if (registered := _find_model(store, name)) is None:
        names = [model.name for model in store.client.search_registered_models()]
        raise InputError(f"There is no model or folder '{name}'. {format_suggestion(name, names)}".strip())
    return registered
