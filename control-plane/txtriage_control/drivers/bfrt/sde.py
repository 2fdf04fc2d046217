"""The only module that touches the SDE's client, `bfrt_grpc`. Its calls block."""

import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import grpc

from txtriage_base.protocol import TRIAGE_PORT
from txtriage_control.drivers.bfrt.program import PROGRAM_NAME, Program
from txtriage_control.drivers.bfrt.rows import Row
from txtriage_control.drivers.interface import SwitchRefusedError, error_for
from txtriage_control.tables.changes import Verb

CLIENT_ID = TRIAGE_PORT  # Any number that other tools are unlikely to have.
ALL_PIPES = [0, 1, 2, 3]

# Where bf_switchd keeps a program that it is sent, on the switch.
SAVED_PROGRAMS = "/var/tmp/txtriage-program"


def import_client() -> Any:
    if root := os.environ.get("SDE_INSTALL"):
        folders = map(str, Path(root).glob("lib/python3*/site-packages/tofino"))
        sys.path += [folder for folder in folders if folder not in sys.path]
    try:
        client = import_module("bfrt_grpc.client")
    except (ImportError, TypeError) as error:  # protobuf refuses old stubs with a TypeError.
        raise SwitchRefusedError(
            f"The SDE's Python client does not load: {str(error).splitlines()[0]}. "
            "Set SDE_INSTALL, or follow `The SDE's client` in docs/tofino.md."
        ) from None
    logging.getLogger("bfruntime_grpc_client").setLevel(logging.WARNING)
    return client


class SdeSession:
    """An independent client: it binds no program, so that other tools can connect beside it."""

    def __init__(self, address: str, device_id: int) -> None:
        self._address = address
        self._device_id = device_id
        self._client = import_client()
        self._interface = self._client.ClientInterface(
            address, CLIENT_ID, device_id, perform_subscribe=False
        )
        self._target = self._client.Target(device_id=device_id)
        self._schema: Any = None

    def close(self) -> None:
        self._interface.channel.close()

    def load_unless_running(self, program: Program | None) -> None:
        """Loading resets the chip and its ports, so a controller that restarts must not."""
        with self._asking("load the program"):
            running = self._running_binaries()
            if program and running != [program.binary.read_bytes()]:
                self._load(program)
            elif running is None:
                raise SwitchRefusedError(
                    f"The switch at {self._address} does not run `{PROGRAM_NAME}`. "
                    "Set `switch.program` to the output of `make tofino`."
                )
            self._schema = self._interface.bfrt_info_get(PROGRAM_NAME)

    def annotations(self, table: str) -> list[str]:
        with self._asking(f"describe {table}"):
            return [note.name for note in self._schema.table_get(table).info.annotations]

    def read(self, table: str, *, from_hardware: bool = False) -> list[Row]:
        with self._asking(f"read {table}"):
            found = self._schema.table_get(table)
            get = (
                found.entry_get if found.info.key_field_name_list_get() else found.default_entry_get
            )
            replies = get(self._target, flags={"from_hw": from_hardware}, p4_name=PROGRAM_NAME)
            # A reply with a key but no data is the default entry of a table that has keys.
            return [_row(key, data) for data, key, *_ in replies if data is not None]

    def write(self, verb: Verb, table: str, rows: Sequence[Row]) -> None:
        with self._asking(f"{verb} {len(rows)} in {table}"):
            found = self._schema.table_get(table)
            keys = [self._key(found, row) for row in rows if row.key]
            if verb == "delete":
                if keys:  # With none, it would delete every entry.
                    found.entry_del(self._target, keys, p4_name=PROGRAM_NAME)
                return
            data = [self._data(found, row) for row in rows]
            if keys:
                send = found.entry_add if verb == "insert" else found.entry_mod
                send(self._target, keys, data, p4_name=PROGRAM_NAME)
            elif data:
                found.default_entry_set(self._target, data[0], p4_name=PROGRAM_NAME)

    def _running_binaries(self) -> list[bytes] | None:
        query = self._client.bfruntime_pb2.GetForwardingPipelineConfigRequest(
            device_id=self._device_id, client_id=CLIENT_ID
        )
        for config in self._interface.stub.GetForwardingPipelineConfig(query).config:
            if config.p4_name == PROGRAM_NAME:
                return [profile.binary for profile in config.profiles]
        return None

    def _load(self, program: Program) -> None:
        profile = self._client.ProfileInfo(
            program.pipeline, str(program.context), str(program.binary), ALL_PIPES
        )
        request = self._client.bfruntime_pb2.SetForwardingPipelineConfigRequest
        self._interface.send_set_forwarding_pipeline_config_request(
            request.VERIFY_AND_WARM_INIT_BEGIN_AND_END,
            SAVED_PROGRAMS,
            [self._client.ForwardingConfig(PROGRAM_NAME, str(program.schema), [profile])],
        )

    def _key(self, table: Any, row: Row) -> Any:
        fields = []
        for name in table.info.key_field_name_list_get():
            if table.info.key_field_match_type_get(name) == "Ternary":
                _, bits = table.info.key_field_size_get(name)
                mask = (1 << bits) - 1 if name in row.key else 0
                fields.append(self._client.KeyTuple(name, row.key.get(name, 0), mask))
            else:
                fields.append(self._client.KeyTuple(name, row.key[name]))
        return table.make_key(fields)

    def _data(self, table: Any, row: Row) -> Any:
        fields = [
            self._client.DataTuple(name, **{_argument_for(value): value})
            for name, value in row.data.items()
        ]
        return table.make_data(fields, row.action)

    @contextmanager
    def _asking(self, what: str) -> Iterator[None]:
        failed = f"The switch at {self._address} did not {what}"
        try:
            yield
        except grpc.RpcError as error:
            raise error_for(error.code().name)(f"{failed}: {_explain(error)}") from None
        except self._client.BfruntimeRpcException as error:
            causes = [cause.message for _, cause in error.sub_errors_get()]
            cause = (causes or [_explain(error.grpc_error)])[0]
            raise error_for(error.grpc_error.code().name)(f"{failed}: {cause}") from None
        except (KeyError, ValueError, RuntimeError, OSError) as error:
            cause = f"Its program may differ from ours: {error!r}"
            raise SwitchRefusedError(f"{failed}. {cause}") from None


def _explain(error: Any) -> str:
    if error.code() == grpc.StatusCode.UNAVAILABLE:
        return "it cannot be reached. Is bf_switchd running?"
    return str(error.details())


def _argument_for(value: object) -> str:
    """DataTuple takes each type of value by another keyword."""
    if isinstance(value, list):
        return "bool_arr_val" if value and isinstance(value[0], bool) else "int_arr_val"
    return {bool: "bool_val", str: "str_val"}.get(type(value), "val")


def _row(key: Any, data: Any) -> Row:
    matches = {} if key is None else key.to_dict()
    fields = {name: match["value"] for name, match in matches.items() if match.get("mask") != 0}
    values = data.to_dict()
    action = values.pop("action_name")
    del values["is_default_entry"]
    return Row(fields, values, action and action.rpartition(".")[2])
