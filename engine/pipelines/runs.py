"""A completion as a recorded run: its guards, its lock, and its entry in the ledger."""

import json
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from datetime import datetime

from engine.errors import ConfirmationNeeded, EngineError
from engine.files.exports import check_output
from engine.ledger.ledger import Ledger
from engine.options import Completion
from engine.pipelines.complete import Job, Outcome
from engine.pipelines.context import Context
from engine.pipelines.fit import Fitted
from engine.results import Completed
from engine.store.candidates import Stamp, check_ownership


def run_completion(
    context: Context,
    ledger: Ledger,
    fit: Callable[[], Fitted],
    options: Completion,
    clock: Callable[[], datetime],
    *,
    confirmed: bool,
) -> Completed:
    started, database, outcome = time.perf_counter(), context.database, Outcome()
    stamp = Stamp(context.home.name, ledger.id, "", None)
    if options.output:
        check_output(options.output)
    elif not (options.dry_run or confirmed or ledger.has_written_to(database.id)):
        raise ConfirmationNeeded(
            f"This adds PREDICTED relationships to {database.description}, which your own patterns "
            "that name no type will match and which make a plain DELETE of their nodes fail; "
            "pass `--yes` to agree, or `--output FILE` to leave the database alone."
        )

    with context.home.lock("complete"):
        if not options.output:
            check_ownership(database, stamp, take_over=options.take_over)
        fitted = fit()
        job, stamp = Job(fitted, options), replace(stamp, model=fitted.model.name)
        if options.dry_run:
            job.run(stamp, outcome)
            return outcome.result(None, time.perf_counter() - started)

        context.reporter.note(f"Writing candidates to {options.output or database.description}.")
        run = ledger.start(
            database.id,
            stamp.graph,
            clock(),
            model=stamp.model,
            snapshot=fitted.snapshot.id,
            output=options.output and str(options.output),
            options=json.loads(json.dumps(asdict(options), default=str)),
        )
        status, error = "done", None
        try:
            job.run(replace(stamp, run=run), outcome)
        except BaseException as cause:
            status = "failed" if isinstance(cause, Exception) else "cancelled"
            error = str(cause) if isinstance(cause, EngineError) else repr(cause)
            raise
        finally:
            result = outcome.result(run, time.perf_counter() - started)
            counts = {
                "queries": result.queries,
                "written": result.written,
                "retired": result.retired,
            }
            ledger.finish(run, status, clock(), error=error, **counts)
        return result
