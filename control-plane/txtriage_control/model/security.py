"""The `security` section of a deployment file, and the files of a link under TLS.

A file names secrets only by their paths.
"""

from typing import Annotated, Self

from pydantic import Field, model_validator

from txtriage_base.protocol import MAX_CONNECTIONS
from txtriage_control.model.settings import LocalPath, Number, SettingError, Settings


class Tls(Settings):
    """`ca` vouches for the other end, and `certificate` with `key` for this one."""

    ca: LocalPath | None = None
    certificate: LocalPath | None = None
    key: LocalPath | None = None

    @model_validator(mode="after")
    def _check_pair(self) -> Self:
        if self.certificate and not self.key:
            raise SettingError("this needs `key` beside it.", "certificate")
        if self.key and not self.certificate:
            raise SettingError("this needs `certificate` beside it.", "key")
        return self


class ClientTls(Tls):
    """`server_name` is what the other end's certificate must name, if not its address."""

    ca: LocalPath
    server_name: str | None = None


class Credentials(Tls):
    """How the deployment's own load generators prove who they are."""

    server_name: str | None = None
    user: str | None = None
    password_file: LocalPath | None = None


class Security(Tls):
    """With a `certificate`, the servers seal, and refuse plain clients unless not `required`."""

    users: LocalPath | None = None
    required: bool | None = None
    max_connections_per_address: Annotated[Number, Field(ge=1, le=MAX_CONNECTIONS)] | None = None
    client: Credentials | None = None
    replicas: Tls | None = None  # Needed by a deployment that seals and has replicas.

    @property
    def seals(self) -> bool:
        return self.certificate is not None

    @property
    def takes_plain(self) -> bool:
        return not self.seals or self.required is False

    @property
    def summary(self) -> str:
        if self.takes_plain:
            return f"{'sealed or ' * self.seals}plain, open to anybody"
        if self.users:
            return f"sealed, for the users of {self.users}"
        return f"sealed, for certificates of {self.ca}" if self.ca else "sealed, open to anybody"

    def require_client(self) -> None:
        """Before a load generator connects."""
        if not self.takes_plain and not self.client:
            raise SettingError("the load generators need this to connect.", "security", "client")

    @model_validator(mode="after")
    def _check_certificate(self) -> Self:
        for key in ("ca", "users", "required", "client"):
            if getattr(self, key) and not self.seals:
                raise SettingError("this needs `security.certificate` and `security.key`.", key)
        if self.users and self.takes_plain:
            raise SettingError(
                "false would let in anybody, so it cannot go with `users`.", "required"
            )
        if self.replicas and not (self.replicas.ca and self.replicas.certificate):
            raise SettingError("this needs `ca`, `certificate` and `key`.", "replicas")
        return self
