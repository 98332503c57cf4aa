"""What can be known about the image, compose and Kubernetes files with no container engine or cluster."""

import os
import re
import subprocess
import tomllib
from importlib.metadata import requires
from pathlib import PurePosixPath
from typing import NamedTuple

import click
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from recoup.board.access import SECRET_HEADER
from recoup.runtime.settings import DEFAULTS, SECRET_FIELDS, Settings, load_settings, variable, variables_for
from tests.deploy.files import DASHBOARD, DEPLOY, PROMETHEUS, load
from tests.support.packets import ROOT
from tests.support.surface import commands

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
IMAGE_ENV = dict(re.findall(r"(RECOUP_\w+)=(\S+)", DOCKERFILE))
COMPOSE = load("compose.yaml")
SERVICES = COMPOSE["services"]
KUSTOMIZATION = load("kubernetes/kustomization.yaml")
OBJECTS = [
    each
    for name in KUSTOMIZATION["resources"]
    for each in yaml.safe_load_all((DEPLOY / "kubernetes" / name).read_text())
]
WORKLOADS = {each["metadata"]["name"]: each["spec"] for each in OBJECTS if "template" in each["spec"]}
PAGES = [ROOT / "docs/deploy.md", ROOT / "docs/runbook.md"]
TEXTS = [
    path for path in DEPLOY.rglob("*") if path.is_file() and "broker" not in path.relative_to(DEPLOY).parts
]


class Program(NamedTuple):
    arguments: list
    env: dict
    mounts: list

    @property
    def port(self):
        options = parsed(self.arguments)
        return options.get("port") or int(self.env.get("RECOUP_HTTP_PORT", Settings().http_port))


def from_compose(service):
    env = {name: value for name, value in service["environment"].items() if value is not None}
    mounts = [volume.split(":")[1] for volume in service.get("volumes", ())]
    secrets = [f"/run/secrets/{name}" for name in service.get("secrets", ())]
    return Program(service["command"], IMAGE_ENV | env, mounts + secrets)


def from_kubernetes(workload):
    [container] = workload["template"]["spec"]["containers"]
    [shared] = KUSTOMIZATION["configMapGenerator"]
    assert container["envFrom"] == [{"configMapRef": {"name": shared["name"]}}]
    env = dict(literal.split("=", 1) for literal in shared["literals"])
    env |= {each["name"]: each["value"] for each in container["env"]}
    return Program(
        container["args"], IMAGE_ENV | env, [each["mountPath"] for each in container["volumeMounts"]]
    )


PROGRAMS = {f"compose {name}": from_compose(each) for name, each in SERVICES.items() if "build" in each}
PROGRAMS |= {f"kubernetes {name}": from_kubernetes(each) for name, each in WORKLOADS.items()}


def parsed(arguments):
    """The options as the real command reads them. Raises if it would not."""
    words = next((at for at, word in enumerate(arguments) if word.startswith("-")), len(arguments))
    command = dict(commands())[" ".join(["recoup", *arguments[:words]])]
    assert not isinstance(command, click.Group)
    return command.make_context("recoup", arguments[words:]).params


def is_mounted(path, mounts):
    return any(PurePosixPath(path).is_relative_to(mount) for mount in mounts)


def test_every_yaml_file_parses():
    files = [path for path in TEXTS if path.suffix in (".yml", ".yaml")]
    assert files
    assert all(isinstance(each, dict) for path in files for each in yaml.safe_load_all(path.read_text()))


def test_every_variable_that_is_named_is_a_setting():
    named = {name for path in TEXTS + PAGES for name in re.findall(r"\bRECOUP_\w+", path.read_text())}
    assert "RECOUP_BROKER" in named
    assert not named - {name for field in DEFAULTS for name in variables_for(field)}


def test_every_command_and_flag_in_the_pages_exists():
    known = dict(commands())
    lines = [
        each for page in PAGES for each in re.findall(r"(?:^|`)(recoup [a-z][^`\n]*)", page.read_text(), re.M)
    ]
    assert lines
    for line in lines:
        path = max((path for path in known if f"{line} ".startswith(f"{path} ")), key=len)
        assert not isinstance(known[path], click.Group), line
        assert set(re.findall(r"--[\w-]+", line)) <= {
            name for each in known[path].params for name in each.opts
        }


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_program_accepts_its_arguments_and_settings(name, tmp_path):
    arguments, env, mounts = PROGRAMS[name]
    files = [each for each in env if each.endswith("_FILE")]
    assert all(is_mounted(env[each], mounts) for each in files)
    assert not env.keys() & set(map(variable, SECRET_FIELDS)), "secrets come from files"
    assert arguments[0] == "topics" or env["RECOUP_DATA_DIR"] in mounts

    (tmp_path / "secret").write_text("s" * 32)
    settings = load_settings(env | dict.fromkeys(files, str(tmp_path / "secret")))
    assert parsed(arguments).get("host", settings.http_host) == "0.0.0.0"
    assert bool(settings.board_proxy_secret) == (arguments[0] == "board")


def test_the_image_is_built_from_pinned_versions_only():
    pinned = re.findall(r"^([\w.-]+)==", (ROOT / "constraints.txt").read_text(), re.MULTILINE)
    seen, waiting = set(), [*map(Requirement, ["hatchling", *PROJECT["project"]["dependencies"]])]
    while waiting:
        each = waiting.pop()
        for extra in {"", *each.extras}:
            if (key := (canonicalize_name(each.name), extra)) not in seen:
                seen.add(key)
                needs = map(Requirement, requires(each.name) or ())
                waiting += [
                    need for need in needs if not need.marker or need.marker.evaluate({"extra": extra})
                ]
    assert not {name for name, _ in seen} - set(map(canonicalize_name, pinned))
    assert DOCKERFILE.count("pip install") == DOCKERFILE.count("pip install --constraint constraints.txt") > 0


def test_the_build_context_is_what_the_wheel_needs_and_no_more():
    ignored, *others = [each for each in (ROOT / ".dockerignore").read_text().splitlines() if each[0] != "#"]
    folders = {
        each.split("/")[0] for each in PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]
    }
    files = {"pyproject.toml", "constraints.txt", PROJECT["project"]["readme"]}
    assert (ignored, {each[1:] for each in others if each[0] == "!"}) == ("*", folders | files)


def test_the_images_tag_is_the_projects_version():
    tags = {
        tag
        for path in (DEPLOY / "Dockerfile", *PAGES)
        for tag in re.findall(r"recoup:(\d[\d.]+)", path.read_text())
    }
    assert tags | {KUSTOMIZATION["images"][0]["newTag"]} == {PROJECT["project"]["version"]}


@pytest.mark.parametrize("name", SERVICES)
def test_each_service_stays_on_loopback_and_mounts_what_exists(name):
    service = SERVICES[name]
    assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
    assert set(service.get("secrets", ())) <= COMPOSE["secrets"].keys()
    assert set(service.get("depends_on", ())) <= SERVICES.keys()
    mounts = {f"/run/secrets/{secret}": None for secret in service.get("secrets", ())}
    for source, target, *_ in (volume.split(":") for volume in service.get("volumes", ())):
        mounts[target] = DEPLOY / source if source.startswith(".") else None
        assert mounts[target].is_dir() if mounts[target] else source in COMPOSE["volumes"]

    said = " ".join(map(str, [*service.get("command", ()), *service.get("environment", {}).values()]))
    for path in map(PurePosixPath, re.findall(r"/(?:etc|run|var)/\S+", said)):
        [(target, source)] = [each for each in mounts.items() if path.is_relative_to(each[0])]
        assert source is None or (source / path.relative_to(target)).exists(), path


def test_the_services_find_each_other():
    ports = {name: PROGRAMS[f"compose {name}"].port for name in ("worker", "drafter", "board")}
    assert all(
        f"127.0.0.1:{port}/readyz" in SERVICES[name]["healthcheck"]["test"][-1]
        for name, port in ports.items()
    )
    scraped = {job["job_name"]: job["static_configs"][0]["targets"] for job in PROMETHEUS["scrape_configs"]}
    assert scraped == {f"recoup-{name}": [f"{name}:{ports[name]}"] for name in ("worker", "drafter")}

    listeners = SERVICES["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert re.findall(r"//([^,]+)", listeners) == [Settings().broker, COMPOSE["x-settings"]["RECOUP_BROKER"]]

    proxy = (DEPLOY / "proxy/Caddyfile").read_text()
    assert f"reverse_proxy board:{ports['board']} " in proxy
    assert f"\n:{SERVICES['proxy']['ports'][0].split(':')[2]} " in proxy
    assert {SECRET_HEADER, Settings().board_user_header} <= set(re.findall(r"header_up (\S+)", proxy))


def test_grafana_finds_its_data_and_its_dashboard():
    [source] = load("grafana/provisioning/datasources/prometheus.yml")["datasources"]
    assert source["url"] == f"http://prometheus:{SERVICES['prometheus']['ports'][0].split(':')[2]}"
    [provider] = load("grafana/provisioning/dashboards/recoup.yml")["providers"]
    assert f"./grafana/dashboards:{provider['options']['path']}:ro" in SERVICES["grafana"]["volumes"]
    [chooser] = DASHBOARD["templating"]["list"]
    assert {panel["datasource"]["uid"] for panel in DASHBOARD["panels"]} == {f"${{{chooser['name']}}}"}


def test_each_secret_is_made_at_random_once_and_kept_private(tmp_path):
    def make(folder):
        subprocess.run([DEPLOY / "make-secrets.sh"], env=os.environ | {"SECRETS_DIR": folder}, check=True)
        assert folder.stat().st_mode & 0o077 == 0
        return {path.name: path.read_text() for path in folder.iterdir()}

    one, other = make(tmp_path / "one"), make(tmp_path / "an other")
    assert one == make(tmp_path / "one")
    assert one.keys() == {secret["file"].rpartition("/")[2] for secret in COMPOSE["secrets"].values()}
    assert len({each for each in (*one.values(), *other.values()) if len(each) == 48}) == 2 * len(one)


@pytest.mark.parametrize("name", WORKLOADS)
def test_each_pod_is_confined_and_mounts_what_it_declares(name):
    pod = WORKLOADS[name]["template"]["spec"]
    [container], context = pod["containers"], pod["securityContext"]
    assert f"\nUSER {context['runAsUser']}:{context['fsGroup']}\n" in DOCKERFILE
    assert context["runAsNonRoot"]
    assert (pod["automountServiceAccountToken"], pod["enableServiceLinks"]) == (False, False)
    assert container["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    claims = [claim["metadata"] for claim in WORKLOADS[name].get("volumeClaimTemplates", ())]
    assert {each["name"] for each in container["volumeMounts"]} == {
        each["name"] for each in pod["volumes"] + claims
    }


@pytest.mark.parametrize("name", ["recoup-worker", "recoup-drafter", "recoup-board"])
def test_each_service_is_probed_on_its_own_port_and_given_time_to_stop(name):
    template = WORKLOADS[name]["template"]
    [container] = template["spec"]["containers"]
    assert container["ports"] == [{"name": "http", "containerPort": PROGRAMS[f"kubernetes {name}"].port}]
    for probe, path in {"startup": "/healthz", "liveness": "/healthz", "readiness": "/readyz"}.items():
        assert container[f"{probe}Probe"]["httpGet"] == {"path": path, "port": "http"}
    assert template["spec"]["terminationGracePeriodSeconds"] > 15
    assert int(SERVICES[name.removeprefix("recoup-")]["stop_grace_period"].removesuffix("s")) > 15

    for spec in (each["spec"] for each in OBJECTS if each["metadata"]["name"] == name):
        selector = spec.get("selector") or spec["podSelector"]
        assert selector.get("matchLabels", selector) == template["metadata"]["labels"]
