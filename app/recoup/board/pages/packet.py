"""One packet: its decision, its source and its versions, and the form that reviews it."""

from collections.abc import Mapping
from sqlite3 import Connection
from typing import Any

from aiohttp import web

from recoup.board.context import BOARD
from recoup.board.forms import read_form, remember_name, user_of, whole_number
from recoup.board.pages.workings import workings
from recoup.board.problems import Problem, missing, refused
from recoup.board.render import address, page, redirect
from recoup.board.reviewing import line_name, proposals_to_accept, read_body, submit
from recoup.board.view import lookups
from recoup.board.view.memos import memo_summary
from recoup.core.domain.messages import Decision
from recoup.core.errors import Refusal

_MAX_QUOTED_CHARS = 500


async def show(request: web.Request) -> web.Response:
    return await _page(request)


async def source(request: web.Request) -> web.Response:
    ref, version = request.match_info["ref"], whole_number(request.query, "version")

    def find(db: Connection) -> bytes | None:
        decision = lookups.decision_of(db, ref, version)
        return lookups.source_of(db, decision["packet_sha256"]) if decision else None

    if (data := await request.app[BOARD].view.read(find)) is None:
        raise missing("source")
    download = {"Content-Disposition": f'attachment; filename="packet-{ref}.txt"'}
    return web.Response(body=data, content_type="application/octet-stream", headers=download)


async def review(request: web.Request) -> web.Response:
    board, ref = request.app[BOARD], request.match_info["ref"]
    form = (await read_form(request)).fields
    version = whole_number(form, "version") or 0
    seen = await board.view.read(lambda db: lookups.decision_of(db, ref, version))
    if seen is None or seen["decision_id"] != form.get("decision_id"):
        raise missing("decision")
    try:
        body = read_body(_review_fields(form, seen, user_of(request)), user_of(request))
        current, offset = await submit(board, body)
    except (Refusal, Problem) as error:
        return await _page(request, refused(error) if isinstance(error, Refusal) else error, form)
    await board.wait_for(lambda db: _fate(db, ref, current["version"], offset) != "waiting")
    return remember_name(
        redirect(address(f"/packets/{ref}", review=f"{current['version']}-{offset}")), body.reviewer
    )


async def _page(
    request: web.Request, problem: Problem | None = None, form: Mapping[str, str] | None = None
) -> web.Response:
    board, ref = request.app[BOARD], request.match_info["ref"]
    version, line_page = whole_number(request.query, "version"), whole_number(request.query, "page") or 1
    receipt = dict(zip(("version", "offset"), request.query.get("review", "").split("-"), strict=False))
    reviewed, offset = whole_number(receipt, "version"), whole_number(receipt, "offset")

    def gather(db: Connection) -> dict[str, Any]:
        decision = lookups.decision_of(db, ref, version)
        if decision is None:
            raise missing("packet")
        data = lookups.source_of(db, decision["packet_sha256"])
        return workings(decision, data, board.policy, line_page) | {
            "current_version": lookups.current_version(db, ref),
            "versions": lookups.versions_of(db, ref, decision["version"] + lookups.MAX_LISTED // 2),
            "refusals": lookups.refusals_of(db, ref, "reviews"),
            "memo": memo_summary(db, ref),
            "fate": None if reviewed is None else _fate(db, ref, reviewed, offset),
            "form": _still_meant(form or {}, decision),
        }

    values = await board.view.read(gather)
    status = problem.status if problem else 200
    return await page(request, "packet.html", http_status=status, ref=ref, problem=problem, **values)


def _fate(db: Connection, ref: str, reviewed_version: int, offset: int | None) -> str:
    if any(row["position"] == offset for row in lookups.refusals_of(db, ref, "reviews")):
        return "refused"
    current = lookups.decision_of(db, ref)
    before = lookups.decision_of(db, ref, reviewed_version)
    return "taken" if _last_review(current) != _last_review(before) else "waiting"


def _last_review(decision: Decision | None) -> str | None:
    return decision["reviews"][-1]["review_id"] if decision and decision["reviews"] else None


def _still_meant(form: Mapping[str, str], shown: Decision) -> Mapping[str, str]:
    """What was typed is kept. Choices about lines are not carried to a version that was not seen."""
    if form.get("decision_id") == shown["decision_id"]:
        return form
    return {name: form[name] for name in ("reviewer", "reason") if name in form}


def _review_fields(form: Mapping[str, str], seen: Decision, user: str | None) -> dict[str, Any]:
    """Raises Refusal."""
    verdict, reason = form.get("verdict", ""), form.get("reason", "").strip()
    findings, answers = _corrections(form, seen)
    if "accept" in form:
        index = _index(form["accept"], seen)
        if (proposal := proposals_to_accept(seen).get(index)) is None:
            raise Refusal("invalid_review", "the model has no proposal to accept for that line")
        verdict, findings[line_name(seen, index)] = "corrected", proposal["finding"]
        reason = reason or f'Accepted the model\'s reading of "{proposal["quote"][:_MAX_QUOTED_CHARS]}"'
    if not (user or form.get("reviewer", "").strip()):
        raise Refusal("invalid_review", "give your name: a review is a named person's")
    if not reason:
        raise Refusal("invalid_review", "give a reason")
    if verdict == "corrected" and not (findings or answers):
        raise Refusal("invalid_review", "to correct it, recode a line or answer a question")
    if verdict != "corrected" and (findings or answers):
        raise Refusal("invalid_review", "you have recoded a line or answered a question, so choose Correct")
    named = {"decision_id": seen["decision_id"], "reviewer": form.get("reviewer", "")}
    return named | {"verdict": verdict, "reason": reason, "findings": findings, "answers": answers}


def _corrections(form: Mapping[str, str], seen: Decision) -> tuple[dict[str, str], list[dict[str, Any]]]:
    findings, answers = {}, []
    for name, value in form.items():
        match name.split("."):
            case ["finding", index] if value:
                findings[line_name(seen, _index(index, seen))] = value
            case ["answer", question, index]:
                answers.append({"question": question, "line": _index(index, seen) if index else None})
    return findings, answers


def _index(text: str, seen: Decision) -> int:
    index = whole_number({"line": text}, "line")
    if index is None or index >= len(seen["lines"]):
        raise Refusal("invalid_review", "the packet has no such line")
    return index
