"""Posts to the ledger through the rig, and checks what became of each post."""

from itertools import accumulate, count

from roce_rig import FULL, WORKERS

from txtriage_base.protocol import MAX_ARGUMENT_BYTES

POSTS = 400
FOUR_SLOTS = ("--ring-slots", "4")
EVERY_FAULT = {"loss": 0.1, "repeat": 0.1, "delay": 0.1}
LONGEST_PADDING = MAX_ARGUMENT_BYTES - 16

_fresh_accounts = count(0, 6)


def serve_ledger(rig, *flags, policy=FULL):
    rig.serve("ledger", *flags, partitions=WORKERS)
    rig.testbed.apply(policy)


def post(rig, **changes):
    """Post to accounts that nobody has used. Every post is long enough to be staged."""
    first = next(_fresh_accounts)
    order = {"posts": POSTS, "padding": (0, LONGEST_PADDING), "in_flight": 32, "result_bytes": 0}
    return rig.post(accounts=list(range(first, first + 6)), **order | changes)


def assert_exactly_once(rig, **changes):
    """Return what the server and the switch counted meanwhile."""
    before = rig.counts()
    report = post(rig, **changes)
    assert len(report["posts"]) == changes.get("posts", POSTS)
    assert_histories(rig, report)
    return rig.counts() - before


def assert_histories(rig, report):
    """Each answer must continue its account's history by just the amount that its request had."""
    for account in report["accounts"]:
        own = [one for one in report["posts"] if one["account"] == account["account"]]
        own.sort(key=lambda one: one["position"])
        balances = list(accumulate(one["amount"] for one in own))
        history = [(1, position, balance) for position, balance in enumerate(balances, 1)]
        assert [(one["runs"], one["position"], one["balance"]) for one in own] == history
        assert (account["posts"], account["balance"]) == (len(own), balances[-1])
        assert account["intact"]
    assert rig.violations() == []
