"""`txtriage calibrate`"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from txtriage_base.errors import InputError, TxtriageError
from txtriage_cli.launching import launcher_for, require_legal, workload_of
from txtriage_cli.options import (
    OutputFile,
    clients_option,
    deployment_option,
    is_dash,
    json_option,
    seconds_option,
    seed_option,
    server_command_option,
    workers_option,
    workload_option,
    write_json,
    write_output,
)
from txtriage_cli.overriding import opened_settings
from txtriage_control import dump_policy
from txtriage_control.model.settings import parse_duration
from txtriage_experiments.bench import metered
from txtriage_experiments.calibration import Outcome, Search, calibrate
from txtriage_experiments.clients import with_room_for
from txtriage_experiments.progress import Progress
from txtriage_testbed.testbed import Options


@click.command()
@click.argument("workload", required=False)
@click.option("--p99", required=True, metavar="TIME", help="The latency budget, as 500us or 2ms.")
@click.option(
    "--output",
    type=OutputFile(),
    default="calibrated.yaml",
    show_default=True,
    metavar="FILE",
    help="Where to write the best policy. It must not exist.",
)
@deployment_option
@workers_option
@clients_option
@seconds_option(0.45, 3600, "Measured time for each policy at each rate.")
@seed_option
@server_command_option
@workload_option
@json_option
def command(**flags: Any) -> None:
    """Find the policy that runs the most transactions within a p99 latency budget.

    It measures groupings of types and batch sizes beside plain UDP. WORKLOAD is any of bench's.
    """
    output: Path = flags["output"]
    if output.exists():
        raise InputError(f"--output: {output} exists. Remove it, or name a new file.")
    try:
        budget_us = parse_duration(flags["p99"]).total_seconds() * 1e6
    except ValueError as error:
        raise InputError(f"--p99: {error}") from None
    with opened_settings(flags) as given:
        deployment = with_room_for(given, flags["clients"])
        workload = workload_of(deployment)
        # The candidates take the file's rules and sizes, even if it has batching off.
        require_legal(deployment, workload, [deployment.policy.but(batching="adaptive")])
        launcher = launcher_for(deployment)
    search = Search(budget_us, flags["clients"], flags["seconds"])
    with (
        Progress() as progress,
        metered(launcher, deployment, workload, Options(flags["seed"]), progress) as meter,
    ):
        outcome = calibrate(meter, workload, search, progress)

    verdict = _verdict(outcome, budget_us)
    lines = ["Transactions a second within the budget:", *_ranking(outcome), "", verdict]
    if outcome.pays and outcome.best.policy:
        write_output(output, f"# {verdict}\n{dump_policy(outcome.best.policy).rstrip()}")
        lines.append(f"Wrote {output}. `txtriage apply` takes it, and so does `bench --policy`.")
    click.echo("\n".join(lines), err=is_dash(flags["json_path"]))
    if flags["json_path"]:
        write_json(flags["json_path"], _document(outcome, budget_us))
    if outcome.consistent is False:
        found = "; ".join(outcome.violations[:3])
        raise TxtriageError(f"The database was not consistent after the run: {found}")


def _ranking(outcome: Outcome) -> list[str]:
    ranked = sorted(outcome.candidates.items(), key=lambda item: (-item[1].met, -item[1].missed))
    return [f"{one.met:12,.0f} to {one.missed:<12,.0f}{name}" for name, one in ranked]


def _verdict(outcome: Outcome, budget_us: float) -> str:
    budget, gain = f"a p99 of {budget_us:,.0f} us", outcome.gain
    if outcome.consistent is False:
        return "These figures do not count, and no policy was written."
    if not outcome.rate and not outcome.baseline_rate:
        return f"Nothing met {budget}, with or without triaging. Allow more."
    comparison = (
        f"{gain.median:.2f} times ({gain.low:.2f} to {gain.high:.2f}) the "
        f"{outcome.baseline_rate:,.0f} of plain UDP"
        if gain
        else "and plain UDP missed the budget"
    )
    return (
        f"Triaging {'pays' if outcome.pays else 'does not pay'} within {budget}: "
        f"{outcome.best.name} ran {outcome.rate:,.0f} transactions a second, {comparison}."
    )


def _document(outcome: Outcome, budget_us: float) -> dict[str, Any]:
    return {
        "p99_us": budget_us,
        "pays": outcome.pays,
        "best": outcome.best.name,
        "policy": outcome.best.policy and outcome.best.policy.model_dump(mode="json"),
        "txn_per_s": outcome.rate,
        "udp_txn_per_s": outcome.baseline_rate,
        "gain": outcome.gain and asdict(outcome.gain),
        "consistent": outcome.consistent,
        "violations": list(outcome.violations),
        "candidates": {name: asdict(one) for name, one in outcome.candidates.items()},
    }
