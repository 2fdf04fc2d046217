"""What makes a run fail, or not worth trusting, reaches whoever reads its summary."""

import pytest

from txtriage_experiments.bench import with_wrong_results
from txtriage_experiments.demo import setting
from txtriage_experiments.sweeps import Sweep

SOUND = {"consistent": True, "violations": []}


@pytest.mark.parametrize("checked", [True, None], ids=["checked", "no checker"])
def test_a_wrong_result_makes_a_run_inconsistent_whatever_the_checker_says(checked):
    verdict = SOUND | {"consistent": checked}
    assert with_wrong_results(verdict, 0) == verdict
    assert with_wrong_results(verdict, 2)["consistent"] is False


def test_a_sweep_is_inconsistent_if_any_of_its_combinations_is():
    sound = SOUND | {"rungs": {}, "baseline": "udp", "setup": {}, "notes": []}
    wrong = sound | {"consistent": False, "violations": ["2 were wrong."]}
    document = Sweep(batch=(1, 4, 16)).document([sound, wrong, wrong])
    assert (document["consistent"], document["violations"]) == (False, ["2 were wrong."])


@pytest.mark.parametrize(("quartiles", "warned"), [([95, 105], False), ([60, 110], True)])
def test_the_demo_says_when_its_figures_are_unsteady(quartiles, warned):
    rungs = {"udp": {"txn_per_s": 100, "txn_per_s_quartiles": quartiles}}
    text = setting({"ycsb": {"setup": {"in_flight": 1024, "clients": 64}, "rungs": rungs}})
    assert ("varied widely" in text) == warned
