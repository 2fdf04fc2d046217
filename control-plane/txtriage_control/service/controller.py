"""The reconciliation loop: on any change, work out all tables anew and write the difference."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from txtriage_base.errors import TxtriageError
from txtriage_base.management import RefusedError
from txtriage_control.drivers.interface import Connect, SwitchError, SwitchRefusedError
from txtriage_control.model.deployment import Deployment
from txtriage_control.model.policy import BYPASS
from txtriage_control.model.settings import SettingError
from txtriage_control.planning import Plan, plan
from txtriage_control.rss.search import Findings, find_source_ports
from txtriage_control.service.installer import Installer
from txtriage_control.service.server_link import ServerLink
from txtriage_control.tables.contents import contents_without_server, table_contents
from txtriage_control.tables.entries import Contents
from txtriage_control.tables.steering import source_ports_in

RETRY_S = 0.2

# One refusal may come of tables that someone else changed. The next try reads them again.
REFUSALS_TO_GIVE_UP = 2
RETRY_REFUSED_S = 5.0

# Interrupts move and RSS keys change, so steering is verified again and again.
REVERIFY_S = 10.0

log = logging.getLogger(__name__)


class Controller:
    def __init__(self, deployment: Deployment, connect: Connect, server_socket: Path) -> None:
        self.deployment = deployment
        self.server = ServerLink(server_socket, self._note_change)
        self.installer: Installer | None = None
        self.plan: Plan | None = None
        self.steering = Findings()
        self.policy_error: SettingError | None = None
        self._connect = connect
        self._switch_problem: str | None = "The switch has not answered yet."
        self._refusals = 0  # In a row.
        self._server_problem: str | None = None
        self._planned_for: tuple[object, object] = (None, None)
        self._tend_server_at: float | None = None
        self._changed = asyncio.Event()
        self._progress = asyncio.Condition()
        self._changes = 0
        self._changes_installed = -1

    @property
    def problems(self) -> list[str]:
        """Why the switch does not hold what was asked for."""
        refusal = [f"Triaging is bypassed. {self.policy_error}"] if self.policy_error else []
        return [*self._awaited(), *refusal]

    @property
    def converged(self) -> bool:
        return self._changes_installed == self._changes and not self.problems

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.server.follow())
            tasks.create_task(self._keep_switch())

    def adopt(self, deployment: Deployment) -> None:
        """Begin to install a deployment that differs only in its policy."""
        self.deployment = deployment
        self._refusals = 0
        self._note_change()

    def verify_steering_again(self) -> None:
        self._tend_server_at = time.monotonic()
        self._note_change()

    def contents(self, planned: Plan) -> Contents:
        return table_contents(planned, self.server.connections.values(), self.steering.ports)

    async def settled(self) -> None:
        """Return once the switch has all that is known now. Later changes do not hold it up."""
        changes = self._changes
        await self.until(lambda: self._changes_installed >= changes and not self._awaited())
        if self.policy_error:
            raise self.policy_error

    async def until(self, holds: Callable[[], bool]) -> None:
        """Raises SwitchRefusedError, in place of waiting for a switch that keeps refusing."""
        async with self._progress:
            await self._progress.wait_for(lambda: holds() or self._is_refused())
        if not holds():
            raise SwitchRefusedError(self._switch_problem)

    def _is_refused(self) -> bool:
        return self._refusals >= REFUSALS_TO_GIVE_UP

    async def _note_progress(self) -> None:
        async with self._progress:
            self._progress.notify_all()

    def _awaited(self) -> list[str]:
        """The problems that may end by themselves."""
        found = [self._switch_problem, self.server.problem or self._server_problem]
        if self.plan and self.plan.deployment.policy.rdma != "off":
            workers = enumerate(self.plan.server.workers)
            if waiting := [str(number) for number, worker in workers if not worker.rdma]:
                found.append(f"The server has no queue pair yet for worker {', '.join(waiting)}.")
        return [problem for problem in found if problem]

    def _note_change(self) -> None:
        self._changes += 1
        self._changed.set()

    async def _keep_switch(self) -> NoReturn:
        while True:
            try:
                await self._drive_switch()
            except* SwitchError as errors:
                problem = str(errors.exceptions[0])
                if problem != self._switch_problem:
                    log.warning("%s", problem)
                self._switch_problem = problem
                refused = isinstance(errors.exceptions[0], SwitchRefusedError)
                self._refusals = self._refusals + 1 if refused else 0
            await self._note_progress()
            await self._pause()

    async def _pause(self) -> None:
        """A switch that refuses is asked less often, unless there is another policy to offer."""
        retry_refused_at = time.monotonic() + RETRY_REFUSED_S
        await asyncio.sleep(RETRY_S)
        while self._is_refused() and time.monotonic() < retry_refused_at:  # noqa: ASYNC110
            await asyncio.sleep(RETRY_S)

    async def _drive_switch(self) -> None:
        async with self._connect() as driver:
            installer = Installer(driver, self.deployment, await driver.read())
            log.info("Connected to the switch, which holds %d entries.", len(installer.installed))
            self.steering = Findings(self.steering.ports | source_ports_in(installer.installed))
            self._planned_for = (None, None)
            self.installer = installer
            try:
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(driver.watch())
                    tasks.create_task(self._keep_tables(installer))
            finally:
                self.installer = None

    async def _keep_tables(self, installer: Installer) -> NoReturn:
        while True:
            self._changed.clear()
            changes = self._changes
            await self._reconcile(installer)
            self._changes_installed = changes
            self._switch_problem, self._refusals = None, 0
            await self._note_progress()
            due = [at for at in (installer.drained_at, self._tend_server_at) if at is not None]
            with suppress(TimeoutError):
                async with asyncio.timeout(min(due) - time.monotonic() if due else None):
                    await self._changed.wait()

    async def _reconcile(self, installer: Installer) -> None:
        planned = self._replan()
        if planned is None:
            await installer.install(contents_without_server(self.deployment, installer.installed))
            return
        await installer.install(self.contents(planned))
        if self._tend_server_at is not None and time.monotonic() >= self._tend_server_at:
            ports = self.steering.ports
            await self._tend_server(planned)
            if self.steering.ports != ports:
                await installer.install(self.contents(planned))

    def _replan(self) -> Plan | None:
        # By identity: a server that restarts may announce the same, but has forgotten `configure`.
        announced, (deployment, server) = self.server.announcement, self._planned_for
        if announced is None or (deployment is self.deployment and server is announced):
            return self.plan
        self._planned_for = (self.deployment, announced)
        self._tend_server_at = time.monotonic()
        try:
            self.plan, self.policy_error = plan(self.deployment, announced), None
        except SettingError as error:
            log.error("Triaging is bypassed. %s", error)
            self.plan = Plan(self.deployment.but(policy=BYPASS), announced, (), (), ())
            self.policy_error = error
        return self.plan

    async def _tend_server(self, planned: Plan) -> None:
        """Tell the server what the switch can split, and verify steering through it."""
        try:
            await self.server.configure(planned)
            self._tend_server_at = None
            if planned.deployment.policy.rss == "semantic":
                await self._verify_steering(planned)
                self._tend_server_at = time.monotonic() + REVERIFY_S
            self._server_problem = None
        except TxtriageError as error:
            self._server_problem = f"The server did not take its settings or probes. {error}"
            self._tend_server_at = None if self.server.problem else time.monotonic() + RETRY_S

    async def _verify_steering(self, planned: Plan) -> None:
        try:
            findings = await find_source_ports(planned, self.server.probe, self.steering.ports)
        except RefusedError as error:
            findings = Findings(notes=[f"Not steered, because the server cannot probe: {error}"])
        if findings != self.steering:
            log.info(" ".join([f"Source ports by worker: {findings.ports}.", *findings.notes]))
        self.steering = findings
