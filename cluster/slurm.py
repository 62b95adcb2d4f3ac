"""Run `daskrr fit` on workers that dask-jobqueue submits to Slurm."""

import os
import shlex
import signal
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import click
import dask.config
from dask.utils import parse_timedelta
from settings import read_settings, write_settings

#: How long a job waits in Slurm's queue for its first worker, unless it is given --wait-timeout.
QUEUE_SECONDS = 7 * 86_400


def seconds_in(walltime: str) -> int:
    """Slurm's forms: minutes, minutes:seconds, hours:minutes:seconds, and days-hours[:minutes[:seconds]]."""
    days, _, clock = walltime.rpartition("-")
    units = "hms" if days or clock.count(":") == 2 else "ms"
    try:
        parts = [f"{int(days or 0)}d", *(f"{int(own)}{units[i]}" for i, own in enumerate(clock.split(":")))]
    except (ValueError, IndexError):
        raise click.UsageError(f"--walltime takes a time such as 01:00:00 or 2-12, not {walltime!r}.") from None
    return sum(map(parse_timedelta, parts))


def open_cluster(settings_file: Path, **job_options):
    """Start a scheduler in this process, with no worker job yet."""
    try:
        from dask_jobqueue import SLURMCluster
    except ImportError:
        raise click.ClickException("Slurm jobs need dask-jobqueue. Run: pip install dask-jobqueue") from None
    # Each worker hands its rows on and leaves before Slurm kills it, and not all at once.
    seconds = seconds_in(job_options["walltime"])
    lifetime = ["--lifetime", f"{seconds * 0.85:.0f}s", "--lifetime-stagger", f"{seconds * 0.07:.0f}s"]
    return SLURMCluster(
        job_name="daskrr-worker",
        processes=1,  # The kernels release the GIL, and threads share one copy of a shard.
        protocol="tls://",
        scheduler_options={"dashboard_address": "127.0.0.1:8787"},
        worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0", *lifetime],
        job_script_prologue=[
            *dask.config.get("jobqueue.slurm.job-script-prologue"),
            f"export DASK_CONFIG={shlex.quote(str(settings_file))}",
        ],
        **job_options,
    )


@click.command(context_settings={"show_default": True})
@click.option("--interface", required=True, help="The nodes' internal network interface, such as ib0.")
@click.option("--jobs", type=click.IntRange(1), default=4, help="Slurm jobs, of one worker each.")
@click.option("--cores", type=click.IntRange(1), default=8, help="Cores for each job.")
@click.option("--memory", default="16GiB", help="Memory for each job.")
@click.option("--walltime", default="01:00:00", help="Time limit for each job.")
@click.option("--queue", help="The Slurm partition.")
@click.option("--account", help="The Slurm account.")
@click.option("--print-script", is_flag=True, help="Print a worker's batch script and submit nothing.")
@click.argument("fit_arguments", nargs=-1, required=True)
def main(jobs, print_script, fit_arguments, **job_options):
    """Run `daskrr fit FIT_ARGUMENTS` on Slurm. Put `--` before them, and run from a folder that the nodes share."""
    # Other users can reach a compute node's ports, so TLS is not optional here.
    settings = read_settings(tls=True)
    dask.config.update(dask.config.config, settings)
    signal.signal(signal.SIGTERM, lambda signum, _: sys.exit(128 + signum))  # So scancel cancels the workers too.

    with tempfile.TemporaryDirectory(prefix=".dask-cluster-", dir=Path.cwd()) as folder:
        settings_file = Path(folder, "dask.yaml")
        write_settings(settings, settings_file)
        with open_cluster(settings_file, **job_options) as cluster:
            if print_script:
                click.echo(cluster.job_script())
                return
            cluster.adapt(minimum_jobs=jobs, maximum_jobs=jobs)  # Unlike scale, it replaces those that leave.
            daskrr = Path(sysconfig.get_path("scripts"), "daskrr")
            command = [daskrr, "fit", f"--wait-timeout={QUEUE_SECONDS}", *fit_arguments]
            command += ["--scheduler", cluster.scheduler_address]
            fit = subprocess.run(command, env={**os.environ, "DASK_CONFIG": str(settings_file)}, check=False)
    sys.exit(fit.returncode)


if __name__ == "__main__":
    main()
