"""One self-contained HTML page. All text passes through tag(), which escapes it."""

from __future__ import annotations

import base64
import html
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from . import MissingData, __version__, figures, style
from .sources import Data, Run, Trace
from .tables import Json

# Longer lists start folded.
OPEN_ROW_LIMIT = 16


class Markup(str):
    """Text that is HTML already."""


def tag(name: str, *children: str, **attributes: str) -> Markup:
    opening = "".join(f' {key.rstrip("_")}="{html.escape(v)}"' for key, v in attributes.items())
    inner = "".join(c if isinstance(c, Markup) else html.escape(c) for c in children)
    closing = "" if name in ("img", "meta") else f"</{name}>"
    return Markup(f"<{name}{opening}>{inner}{closing}")


def table(kind: str, heads: Sequence[str], rows: Iterable[Sequence[str]]) -> Markup:
    head = tag("thead", tag("tr", *(tag("th", cell) for cell in heads))) if heads else ""
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", head, body, class_=kind), class_="scroll")


def number(value: float | None, layout: str) -> str:
    return "–" if value is None else format(value, layout)


def headline(data: Data) -> Iterator[Markup]:
    runs = [run for trace in data.traces for run in trace.runs]
    if failed := sum(run.failed for run in runs):
        yield tag("p", f"{failed} of {len(runs)} runs FAILED the residual check.", class_="alert")
    sound = [r for r in runs if r.summary["traced"] and not r.failed]
    if not sound:
        return
    best = max(sound, key=lambda run: (not run.simulated, run.summary["result"]["gflops"]))
    text = ""
    if account := best.summary["account"]:
        share = best.summary["achieved_gflops"] / account["dgemm_gflops"]
        text = f", {share:.0%} of its own DGEMM rate"
    rate = tag("strong", f"{best.summary['result']['gflops']:,.1f} Gflop/s")
    lead = "Fastest run: " if len(runs) > 1 else ""
    yield tag("p", lead, rate, f"{text}. {best.title}", class_="headline")


def result_row(run: Run) -> list[str]:
    result = run.summary["result"]
    status = result["status"] + (f": {result['reason']}" if result.get("reason") else "")
    return [
        run.name + (" (SIMULATED)" if run.simulated else ""),
        number(result.get("gflops"), ",.2f"),
        number(result.get("seconds"), ".4g"),
        *(str(result.get(key, "–")) for key in ("n", "nb")),
        f"{result['p']}×{result['q']}",
        *(str(result.get(key, "–")) for key in ("threads", "lookahead", "variant")),
        number(result.get("residual"), ".3g"),
        tag("span", status, class_="alert" if run.failed else ""),
    ]


def results(data: Data) -> Markup:
    heads = [
        "Run",
        "Gflop/s",
        "Seconds",
        "N",
        "NB",
        "Grid",
        "Threads",
        "Lookahead",
        "Variant",
        "Residual",
        "Check",
    ]
    rows = [result_row(run) for trace in data.traces for run in trace.runs]
    whole = table("numbers", heads, rows)
    if len(rows) <= OPEN_ROW_LIMIT:
        return whole
    return tag("details", tag("summary", f"All {len(rows)} runs"), whole)


def in_words(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{key}: {in_words(item)}" for key, item in value.items()) or "none"
    if isinstance(value, list):
        return ", ".join(map(in_words, value)) or "none"
    return value if isinstance(value, str) else json.dumps(value)


def machine(trace: Trace) -> Iterator[Markup]:
    """Single facts and versions are shown; bindings, settings and the like start folded."""
    hosts = {rank["host"]: 0 for run in trace.runs for rank in run.summary.get("ranks", [])}
    shown = [("hosts", in_words(list(hosts)))]
    folded = []
    for key, value in trace.environment.items():
        if isinstance(value, list) and any(isinstance(item, dict) for item in value):
            value = dict(enumerate(value))
        if not isinstance(value, dict):
            shown.append((key.replace("_", " "), in_words(value)))
            continue
        rows = [(str(name), in_words(item)) for name, item in value.items()]
        if key == "versions":
            shown += rows
        else:
            folded.append(tag("details", tag("summary", key), table("facts", [], rows)))
    yield table("facts", [], shown)
    yield from folded


def loss_row(loss: Json) -> list[str]:
    bar = tag("span", class_="bar", style=f"width:{max(0, loss['share']) * 20:.2f}rem")
    return [
        loss["name"].replace("_", " "),
        f"{-loss['gflops']:+,.2f}",
        f"{-loss['share']:+.1%}",
        f"{loss['seconds']:+.4f}",
        tag("span", bar, loss["description"]),
    ]


def lost_time(run: Run) -> Iterator[Markup]:
    summary, account = run.summary, run.summary["account"]
    if account is None:
        yield tag("p", summary["no_account"])
    else:
        dgemm, achieved = account["dgemm_gflops"], summary["achieved_gflops"]
        ideal = "all flops at the pace of the update's DGEMM"
        if account["device_gflops"]:
            host, devices = account["host_gflops"], account["device_gflops"]
            ideal += f": {host:,.1f} on the host, {devices:,.1f} on devices"
        rows = [
            ["DGEMM rate", f"{dgemm:,.2f}", "100.0%", f"{account['ideal_seconds']:.4f}", ideal],
            *(loss_row(loss) for loss in account["losses"] if loss["seconds"] != 0),
            [
                "achieved",
                f"{achieved:,.2f}",
                f"{achieved / dgemm:.1%}",
                f"{summary['solve_seconds']:.4f}",
                "",
            ],
        ]
        yield table("numbers account", ["", "Gflop/s", "Share", "Seconds", ""], rows)
    for finding in (summary["hiding"], summary["slowest"]):
        if finding:
            yield tag("p", finding["text"])


def figure_sections(data: Data) -> Iterator[Markup]:
    for module in figures.ALL.values():
        yield tag("h3", module.TITLE)
        try:
            picture = base64.b64encode(style.render(module.draw, data, "svg")).decode()
        except MissingData as missing:
            yield tag("p", str(missing), class_="note")
            continue
        yield tag("p", module.HOW_TO_READ, class_="note")
        image = tag("img", alt=module.TITLE, src=f"data:image/svg+xml;base64,{picture}")
        yield tag("div", image, class_="scroll")


def run_sections(data: Data) -> Iterator[Markup]:
    yield tag("h2", "Where the time went")
    for run in data.chosen:
        yield tag("h3", run.title)
        yield from lost_time(run)
    yield tag("h2", "What to try next")
    for run in data.chosen:
        if len(data.chosen) > 1:
            yield tag("h3", run.title)
        yield tag("ul", *(tag("li", text) for text in run.summary["suggestions"]))


def sections(data: Data) -> Iterator[Markup]:
    yield tag("h1", "HPLscope report")
    if data.traces:
        yield from headline(data)
        yield tag("h2", "Result")
        yield results(data)
        yield from (tag("p", note, class_="note") for note in data.notes)
        yield tag("h2", "Machine")
    for trace in data.traces:
        if len(data.traces) > 1:
            yield tag("h3", trace.name)
        yield from machine(trace)
    if data.chosen:
        yield from run_sections(data)
    yield tag("h2", "Figures")
    yield from figure_sections(data)
    yield tag("footer", f"Written by hpl-plot {__version__}.")


def page(data: Data) -> str:
    names = [trace.name for trace in data.traces] or [replay.name for replay in data.replays]
    names += [meter.name for meter in data.meters]
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        Markup('<meta name="viewport" content="width=device-width, initial-scale=1">'),
        tag("title", "HPLscope report: " + ", ".join(names)),
        tag("style", Markup(Path(__file__).with_name("report.css").read_text(encoding="utf-8"))),
    )
    return "<!DOCTYPE html>\n" + tag("html", head, tag("body", *sections(data)), lang="en") + "\n"
