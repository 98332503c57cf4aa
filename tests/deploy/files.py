"""The files under deploy/, parsed."""

import json
import shutil
import subprocess

import yaml

from tests.support.packets import ROOT

DEPLOY = ROOT / "deploy"


def load(path):
    return yaml.safe_load((DEPLOY / path).read_text())


PROMETHEUS = load("prometheus/prometheus.yml")
RULES = {rule["alert"]: rule for group in load("prometheus/alerts.yml")["groups"] for rule in group["rules"]}
DASHBOARD = json.loads((DEPLOY / "grafana/dashboards/recoup.json").read_text())


def tool(name):
    path = shutil.which(name)
    assert path, f"{name} is missing: install Debian's prometheus package"
    return path


def promtool(*arguments, stdin=""):
    done = subprocess.run([tool("promtool"), *arguments], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
