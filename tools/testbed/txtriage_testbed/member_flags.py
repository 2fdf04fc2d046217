"""The flags that tell a server of the other servers, of its replicas, and whom to trust."""

import json

from txtriage_control import Deployment, Member
from txtriage_control.model.etcd import Etcd
from txtriage_control.model.security import Tls
from txtriage_workloads import resolve

Flags = dict[str, str]


def roster_of(deployment: Deployment, workload: str) -> str:
    """Empty for a server that is alone, and for Valkey's adapters, which ask their cluster."""
    if len(deployment.members) == 1 or deployment.valkey:
        return ""
    servers = [{"addresses": [str(one.ip) for one in s.members]} for s in deployment.shards]
    if len(servers) == 1:
        return json.dumps({"servers": servers})
    options = json.loads(workload)
    partitions = resolve(options.pop("name"), **options).partitions
    shares = zip(servers, deployment.shares(partitions), strict=True)
    owning = [server | {"partitions": share} for server, share in shares]
    return json.dumps({"partitions": partitions, "servers": owning})


def connections(deployment: Deployment, member: Member) -> Flags:
    if len(deployment.shards) == 1:
        return {"max-connections": str(member.settings.max_connections or "")}
    ids = deployment.shards[member.shard].connections
    return {"max-connections": str(len(ids)), "first-connection": str(ids.start or "")}


def replication(deployment: Deployment, member: Member, own_etcd: str) -> Flags:
    """`own_etcd` is the endpoint of the one that the testbed has started, if it has."""
    shard, etcd = deployment.shards[member.shard], deployment.etcd or Etcd()
    if not shard.is_replicated:
        return {}
    return {
        "replicas": ",".join(str(one.ip) for one in shard.members),
        "min-in-sync": str(shard.min_in_sync),
        "etcd": own_etcd or ",".join(etcd.endpoints),
        "etcd-key": f"{etcd.prefix.rstrip('/')}/{shard.name}",
        **_files("etcd", etcd),
        **_files("replica", deployment.security and deployment.security.replicas),
    }


def security(deployment: Deployment) -> Flags:
    if (given := deployment.security) is None:
        return {}
    manner = "optional" if given.takes_plain else "required"
    return {
        "tls-certificate": str(given.certificate or ""),
        "tls-key": str(given.key or ""),
        "tls-client-ca": str(given.ca or ""),
        "sealing": manner if given.seals else "",
        "users": str(given.users or ""),
        "max-connections-per-address": str(given.max_connections_per_address or ""),
    }


def _files(link: str, tls: Tls | None) -> Flags:
    if tls is None:
        return {}
    files = {"ca": tls.ca, "certificate": tls.certificate, "private-key": tls.key}
    return {f"{link}-{name}": str(path or "") for name, path in files.items()}
