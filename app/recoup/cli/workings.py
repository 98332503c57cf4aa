"""One decision in full, for a person: each line's arithmetic, the citation and what is open."""

from rich.table import Table
from rich.text import Text

from recoup.cli.views import console, memo_text, money, safe, table
from recoup.core.messages import Decision, DecisionLine, ModelReport


def show_workings(decision: Decision) -> None:
    out, currency = console(), decision["currency"]
    part = f", part {decision['part']}" if decision["part"] else ""
    out.print(Text(safe(f"{decision['packet_id']}  {decision['supplier']}{part}"), "bold"))
    figure = money(decision["recoverable_cents"], currency)
    out.print(memo_text(decision), safe(f" {figure}  {decision['outcome']}  rule {decision['rule']}"))
    if decision["lines"] or decision["credits"]:
        out.print()
        out.print(_arithmetic(decision))
    out.print()
    out.print(f"Register   {decision['register'] or 'no row'}")
    out.print(f"Exclusion  {decision['exclusion']}")
    if citation := decision["citation"]:
        out.print(safe(f"Cited      {citation['quote']}"), soft_wrap=True)
    for question in decision["open_questions"]:
        out.print(safe(f"Open       {question['reason']}: {question['message']}"), soft_wrap=True)
    for warning in decision["warnings"]:
        out.print(safe(f"Warning    {warning['message']}"), soft_wrap=True)
    if decision["model"]:
        out.print(safe(f"Model      {_model(decision['model'])}"), soft_wrap=True)
    out.print(safe(f"Why        {decision['why']}"), soft_wrap=True)


def _arithmetic(decision: Decision) -> Table:
    currency, terms = decision["currency"], decision["agreement"]
    share = f"{terms['share_pct']}%" if terms else "0%"
    labour_share = share if terms and terms["labour_recoverable"] else "0%"
    parts, labour = f"Parts x {share}", f"Labour x {labour_share}"
    made = table("Claim", parts, labour, "Recovers", "Line is", right=(parts, labour, "Recovers"))
    for line in decision["lines"]:
        made.add_row(
            safe(line["claim"]),
            f"{money(line['parts_cents'], currency)} > {money(line['parts_share_cents'], currency)}",
            f"{money(line['labour_cents'], currency)} > {money(line['labour_share_cents'], currency)}",
            money(line["recoverable_cents"], currency),
            _standing(line),
        )
    for credit in decision["credits"]:
        name = safe(credit["reference"] or "")
        made.add_row(name, "", "", money(-abs(credit["cents"]), currency), "prior credit")
    made.add_row("Figure", "", "", money(decision["recoverable_cents"], currency), "", style="bold")
    if decision["pending_cents"]:
        made.add_row("Pending", "", "", money(decision["pending_cents"], currency), "")
    return made


def _standing(line: DecisionLine) -> str:
    counted = ["counted"] if line["counted"] else []
    return ", ".join([*counted, *line["exclusions"]]) or "open"


def _model(report: ModelReport) -> str:
    status = f"{report['status']} ({report['detail']})" if report["detail"] else report["status"]
    tokens = report["tokens"]
    return (
        f"{report['name']}: {status}; {report['findings_sent']} findings sent, "
        f"{report['findings_read']} read, {report['findings_rejected']} rejected; "
        f"{tokens['input']:,} tokens in, {tokens['output']:,} out"
    )
