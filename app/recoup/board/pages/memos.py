"""Memos: the list, one to read or print, and the supplier's verdict on it."""

from collections.abc import Mapping
from sqlite3 import Connection
from typing import Any, get_args

import orjson
from aiohttp import web

from recoup.board.context import BOARD
from recoup.board.forms import read_form, remember_name, user_of, whole_number
from recoup.board.problems import Problem, missing, refused
from recoup.board.render import address, page, redirect
from recoup.board.view import lookups, memos
from recoup.board.view.queue import PAGE_SIZE
from recoup.core.domain.memo import Verdict, adjustment_cents
from recoup.core.domain.names import fold
from recoup.core.errors import Refusal
from recoup.intake.reviews import read_verdict
from recoup.kafka.writing import Plain


async def index(request: web.Request) -> web.Response:
    chosen, number = request.query.get("status", ""), whole_number(request.query, "page") or 1
    if chosen not in ("", "draft", "withdrawn"):
        raise Refusal("invalid_field", "status must be draft or withdrawn")
    found = await request.app[BOARD].view.read(lambda db: memos.memo_page(db, chosen, number))
    return await page(request, "memos.html", found=found, chosen=chosen, page_size=PAGE_SIZE)


async def show(request: web.Request) -> web.Response:
    return await _page(request)


async def verdict(request: web.Request) -> web.Response:
    board, ref = request.app[BOARD], request.match_info["ref"]
    form = (await read_form(request)).fields
    name = user_of(request) or form.get("recorded_by", "").strip()
    try:
        record = await board.view.read(lambda db: _verdict_record(db, ref, form, name))
        offset = await board.publish("verdicts", [record])
    except (Refusal, Problem) as error:
        return await _page(request, refused(error) if isinstance(error, Refusal) else error, form)
    await board.wait_for(lambda db: memos.has_verdict(db, offset))
    return remember_name(redirect(address(f"/memos/{ref}", recorded=1)), name)


def _verdict_record(db: Connection, ref: str, form: Mapping[str, str], name: str) -> Plain:
    """Raises Refusal or Problem."""
    memo = memos.memo_of(db, ref, whole_number(form, "revision") or 0)
    if memo is None or memo["status"] != "draft":
        raise Refusal("invalid_verdict", "choose the draft that the supplier answered")
    if not name:
        raise Refusal("invalid_verdict", "give your name")
    said = {
        "supplier": memo["supplier"],
        "packet_id": memo["packet_id"],
        "verdict": form.get("verdict"),
        "version": memo["decision_version"],
        "memo_id": memo["memo_id"],
        "recorded_by": name,
        "note": form.get("note", "").strip() or None,
    }
    read_verdict(record := orjson.dumps(said))
    return Plain(orjson.dumps([fold(memo["supplier"]), fold(memo["packet_id"])]), record)


async def _page(
    request: web.Request, problem: Problem | None = None, form: Mapping[str, str] | None = None
) -> web.Response:
    ref, revision = request.match_info["ref"], whole_number(request.query, "revision")

    def gather(db: Connection) -> dict[str, Any]:
        revisions = memos.revisions_of(db, ref)
        memo = memos.memo_of(db, ref, revision or revisions[0]["revision"]) if revisions else None
        if memo is None:
            raise missing("memo")
        # The drafter may be behind or stopped, and an overtaken draft must never print as current.
        is_overtaken = (lookups.current_version(db, ref) or 0) > memo["decision_version"]
        return {
            "m": memo,
            "adjustment_cents": adjustment_cents(memo),
            "superseded": memo["status"] == "draft"
            and (is_overtaken or memo["revision"] < revisions[0]["revision"]),
            "issued_ms": next(row["at_ms"] for row in revisions if row["revision"] == memo["revision"]),
            "revisions": revisions[: lookups.MAX_LISTED],
            "answers": memos.answers_of(db, ref),
            "refusals": lookups.refusals_of(db, ref, "verdicts"),
        }

    values = await request.app[BOARD].view.read(gather)
    return await page(
        request,
        "memo.html",
        http_status=problem.status if problem else 200,
        ref=ref,
        problem=problem,
        form=form or {},
        verdicts=get_args(Verdict),
        recorded="recorded" in request.query,
        **values,
    )
