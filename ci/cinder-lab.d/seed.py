"""Registers the services, makes an unprivileged user, and writes env and clouds.yaml."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import requests
import yaml

IDENTITY, PASSWORD, WITH_NOVA = sys.argv[1], sys.argv[2], sys.argv[3] == "--nova"
CINDER, COMPUTE = "http://127.0.0.1:8776", "http://127.0.0.1:8774/v2.1"
PATIENCE_SECONDS = 600

T = TypeVar("T")


def until(what: str, probe: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            if result := probe():
                return result
        except requests.ConnectionError:
            pass
        time.sleep(0.2)
    sys.exit(f"timed out waiting for {what}")


def login(name: str) -> requests.Session:
    scope = {"name": name, "domain": {"id": "default"}}
    method = {"methods": ["password"], "password": {"user": {**scope, "password": PASSWORD}}}
    request: Any = {"auth": {"identity": method, "scope": {"project": scope}}}
    reply = requests.post(f"{IDENTITY}/auth/tokens", json=request)
    session = requests.Session()
    session.headers["X-Auth-Token"] = reply.headers["X-Subject-Token"]
    session.headers["X-OpenStack-Nova-API-Version"] = "2.37"
    return session


def make(session: requests.Session, base: str, kind: str, **fields: Any) -> Any:
    reply = session.post(f"{base}/{kind}s", json={kind: fields})
    if not reply.ok:
        sys.exit(f"could not create a {kind}: {reply.text}")
    return reply.json()[kind]


def make_and_await(
    session: requests.Session, base: str, kind: str, status: str, **fields: Any
) -> str:
    def attempt() -> str:
        made: str = make(session, base, kind, **fields)["id"]
        url = f"{base}/{kind}s/{made}"

        def now() -> str:
            return str(session.get(url).json()[kind]["status"])

        until(kind, lambda: now().lower() in (status.lower(), "error"))
        if now() == status:
            return made
        # The scheduler has not heard from its backends yet.
        session.delete(url).raise_for_status()
        until(f"a failed {kind} to go", lambda: session.get(url).status_code == 404)
        return ""

    return until(f"a {kind} that does not fail", attempt)


def first(admin: requests.Session, kind: str, name: str) -> str:
    return str(admin.get(f"{IDENTITY}/{kind}s?name={name}").json()[f"{kind}s"][0]["id"])


def grant(admin: requests.Session, name: str, role: str) -> None:
    """Gives the user of this name a role in the project of this name."""
    project, user = first(admin, "project", name), first(admin, "user", name)
    path = f"projects/{project}/users/{user}/roles/{first(admin, 'role', role)}"
    admin.put(f"{IDENTITY}/{path}").raise_for_status()


def register_services(admin: requests.Session) -> None:
    make(admin, IDENTITY, "role", name="service")
    grant(admin, "admin", "service")
    catalog = {"volumev3": CINDER + "/v3/%(project_id)s"}
    if WITH_NOVA:
        empty = "http://127.0.0.1:9696"
        catalog.update(
            compute=COMPUTE, placement="http://127.0.0.1:8778", network=empty, image=empty
        )
    for kind, url in catalog.items():
        service = make(admin, IDENTITY, "service", type=kind, name=kind)["id"]
        for interface in "public", "internal":
            place = {"interface": interface, "url": url, "region_id": "RegionOne"}
            make(admin, IDENTITY, "endpoint", service_id=service, **place)


def boot_server(demo: requests.Session, volumes: str, name: str, flavor: str) -> str:
    # Booting from a volume spares us an image service.
    root = make_and_await(demo, volumes, "volume", "available", size=1, name=f"root-{name}")
    demo.post(f"{volumes}/volumes/{root}/action", json={"os-set_bootable": {"bootable": True}})
    disk = {"uuid": root, "source_type": "volume", "destination_type": "volume", "boot_index": 0}
    fields = {"flavorRef": flavor, "networks": "none", "block_device_mapping_v2": [disk]}
    return make_and_await(demo, COMPUTE, "server", "ACTIVE", name=f"node-{name}", **fields)


def by_password(name: str, url: str = IDENTITY) -> dict[str, Any]:
    auth = {"auth_url": url, "username": name, "password": PASSWORD, "project_name": name}
    return {"auth": {**auth, "user_domain_id": "default", "project_domain_id": "default"}}


def by_credential(credential: dict[str, str]) -> dict[str, Any]:
    auth = {f"application_credential_{key}": credential[key] for key in ("id", "secret")}
    return {"auth_type": "v3applicationcredential", "auth": {"auth_url": IDENTITY, **auth}}


def main() -> None:
    admin = until("Keystone", lambda: login("admin"))
    register_services(admin)
    project = make(admin, IDENTITY, "project", name="demo")["id"]
    user = make(admin, IDENTITY, "user", name="demo", password=PASSWORD)["id"]
    grant(admin, "demo", "member")
    demo = login("demo")
    credential = make(demo, f"{IDENTITY}/users/{user}", "application_credential", name="lab")
    Path("catalog-ready").touch()

    volumes = f"{CINDER}/v3/{project}"
    until("Cinder", lambda: requests.get(CINDER))
    env = {"LAB_VOLUME_URL": volumes, "LAB_PROJECT": project}
    if WITH_NOVA:
        until("Nova", lambda: requests.get(COMPUTE))
        flavor = make(admin, COMPUTE, "flavor", name="tiny", ram=64, vcpus=1, disk=1)["id"]
        env["LAB_COMPUTE_URL"] = COMPUTE
        for name in "A", "B":
            env[f"LAB_SERVER_{name}"] = boot_server(demo, volumes, name, flavor)

    clouds = {
        "admin": by_password("admin"),
        "demo": by_password("demo"),
        "demo-app": by_credential(credential),
        "demo-brief": by_password("demo", IDENTITY.replace("/v3", "/brief/v3")),
    }
    Path("clouds.yaml").write_text(yaml.safe_dump({"clouds": clouds}))
    Path("env").write_text("".join(f"{name}={value}\n" for name, value in env.items()))


main()
