"""Posts to the ledger over UDP, and writes down what it sent and what came back.

Its one argument is JSON: `server`, `controller` (a socket), `report` (a file), `accounts` (a list),
`posts`, `padding` (the least and most bytes), `in_flight`, `result_bytes`, and `ca` to seal.
"""

import asyncio
import json
import struct
import sys
from pathlib import Path
from random import Random
from typing import Any

from txtriage import AsyncClient, Sealing, connect_async
from txtriage_base import management

POST = struct.Struct("=QIi")
ENTRY = struct.Struct("=IIq")
BALANCE = struct.Struct("=II")
ACCOUNT = struct.Struct("=Qq")
PATIENCE_SECONDS = 120


async def post(client: AsyncClient, random: Random, order: dict[str, Any]) -> dict[str, int]:
    account, amount = random.choice(order["accounts"]), random.randrange(1, 2**31)
    padding = random.randbytes(random.randint(*order["padding"]))
    arguments = POST.pack(random.getrandbits(64), account, amount) + padding
    result = await client.call("post", arguments, partition=account % client.partitions)
    entry = dict(zip(("runs", "position", "balance"), ENTRY.unpack(result), strict=True))
    return {"account": account, "amount": amount, **entry}


async def read(client: AsyncClient, account: int, padding_bytes: int) -> dict[str, Any]:
    arguments = BALANCE.pack(account, padding_bytes)
    result = await client.call("balance", arguments, partition=account % client.partitions)
    posts, balance = ACCOUNT.unpack_from(result)
    intact = result[ACCOUNT.size :] == bytes(index % 251 for index in range(padding_bytes))
    return {"account": account, "posts": posts, "balance": balance, "intact": intact}


async def run(order: dict[str, Any]) -> dict[str, Any]:
    random, posts = Random(order["accounts"][0]), []
    turns = iter(range(order["posts"]))
    client = await connect_async(
        order["server"],
        connections=4,
        sealing=Sealing(ca=order["ca"]) if "ca" in order else None,
        bundles=False,  # The switch would leave them on UDP.
        connect_timeout=PATIENCE_SECONDS,
        timeout=PATIENCE_SECONDS,
    )

    async def keep_posting() -> None:
        for _ in turns:
            posts.append(await post(client, random, order))

    async with client:
        controller = Path(order["controller"])
        await management.call_async(controller, "sync", timeout_s=PATIENCE_SECONDS)
        await asyncio.gather(*(keep_posting() for _ in range(order["in_flight"])))
        accounts = [await read(client, one, order["result_bytes"]) for one in order["accounts"]]
    return {"posts": posts, "accounts": accounts}


if __name__ == "__main__":
    given = json.loads(sys.argv[1])
    Path(given["report"]).write_text(json.dumps(asyncio.run(run(given))))
