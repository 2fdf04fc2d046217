"""Loads and saves deployment files and policy files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from txtriage_control.document import Document
from txtriage_control.model.deployment import Deployment
from txtriage_control.model.policy import Policy
from txtriage_control.model.settings import Settings


@contextmanager
def opened_deployment(path: Path) -> Iterator[Deployment]:
    """Load a deployment. A SettingError raised in the block also gets its file and line."""
    document = Document(path)
    with document.locating():
        yield Deployment.of(document.data, path.parent)


def load_deployment(path: Path) -> Deployment:
    with opened_deployment(path) as deployment:
        return deployment


@contextmanager
def opened_policy(path: Path) -> Iterator[tuple[Policy, Deployment | None]]:
    """A policy file has only a `policy` section. Of any other file, the deployment comes too."""
    document = Document(path)
    with document.locating():
        if isinstance(document.data, dict) and document.data.keys() <= {"policy"}:
            yield _PolicyFile.of(document.data).policy, None
        else:
            deployment = Deployment.of(document.data, path.parent)
            yield deployment.policy, deployment


def load_policy(path: Path) -> Policy:
    with opened_policy(path) as (policy, _):
        return policy


class _PolicyFile(Settings):
    policy: Policy = Policy()


def dump_deployment(deployment: Deployment) -> str:
    """YAML that loads as an equal deployment, on any machine."""
    # The policy's defaults are the same everywhere, and would make many rules too long to load.
    policy = deployment.policy.model_dump(mode="json", exclude_defaults=True)
    return _yaml(deployment.model_dump(mode="json", exclude_none=True) | {"policy": policy})


def dump_policy(policy: Policy) -> str:
    return _yaml({"policy": policy.model_dump(mode="json", exclude_defaults=True)})


def _yaml(data: dict[str, Any]) -> str:
    text = io.StringIO()
    YAML().dump(data, text)
    return text.getvalue()
