"""The flags that say what to open. Nothing heavy is imported until a command runs."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from podgrid.demos import DEFAULT_DEMO, DEMOS
from podgrid_engine.support.collector import importing
from podgrid_engine.support.errors import InputError

if TYPE_CHECKING:
    from podgrid_engine.sources.request import Request

# The key under which a context's `meta` holds the command's arguments as they were typed.
ARGUMENTS = "podgrid.arguments"
# The key under which it holds the explorer's PATHs, since a group of commands has no arguments.
PATHS = "podgrid.paths"

# Flag, the form of its value, and its help.
WHAT_IFS = (
    ("rollout", "FILE", "What if these manifests were applied?"),
    ("restart", "WORKLOAD", "What if its pods were rolled?"),
    ("scale", "WORKLOAD=N", "What if it had N replicas?"),
    ("evict", "NAMESPACE/POD", "What if this pod were evicted, within its budget?"),
    ("drain", "NODE", "What if this node, or those labelled KEY=VALUE, were drained?"),
    ("drain-zone", "ZONE", "What if this zone were drained?"),
    ("upgrade", None, "What if every node were drained in turn?"),
    ("consolidate", None, "What if Karpenter took away the nodes that it can save?"),
    ("drift", "[POOL]", "What if Karpenter replaced the nodes of this NodePool, or of all?"),
    ("fail-node", "NODE", "What if this node failed?"),
    ("fail-zone", "ZONE", "What if this zone failed?"),
    ("fail-label", "KEY=VALUE", "What if the nodes with this label failed?"),
    ("recover", None, "What if the failed nodes came back?"),
    ("add-node", "LIKE", "What if there were another node like this one?"),
    ("add-zone", "NEW=LIKE", "What if there were another zone like this one?"),
    ("remove-node", "NODE", "What if this node were deleted?"),
    ("cordon", "NODE", "What if this node took no new pods?"),
    ("uncordon", "NODE", "What if it took them again?"),
    ("taint", "NODE:TAINT", "What if it had KEY=VALUE:EFFECT, or with KEY-, did not?"),
    ("label", "NODE:LABEL", "What if it had KEY=VALUE, or with KEY-, did not?"),
)


def _what_if_option(flag: str, form: str | None, help_: str) -> Any:
    """A value whose form is in brackets may be left out."""
    optional: dict[str, Any] = {"is_flag": False, "flag_value": ""} if "[" in (form or "") else {}
    return click.option(
        f"--{flag}", metavar=form, multiple=bool(form), count=not form, help=help_, **optional
    )


def _contexts_starting(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    from podgrid_engine.sources.live.kubeconfig import context_names

    try:
        names = context_names(context.params.get("kubeconfig"))
    except InputError:
        return []
    # The shell reads one name to a line.
    return [name for name in names if name.startswith(typed) and name.isprintable()]


context_option = click.option(
    "--context",
    metavar="NAME",
    shell_complete=_contexts_starting,
    help="The kubeconfig context to read.",
)
kubeconfig_option = click.option("--kubeconfig", type=click.Path(), help="The kubeconfig to use.")
takes_paths = click.argument("path", nargs=-1, type=click.Path(readable=False, allow_dash=True))

_OPTIONS = (
    click.option(
        "-f",
        "--filename",
        type=click.Path(readable=False),
        multiple=True,
        help="A file, folder, chart or kustomization, or - for standard input. Repeatable.",
    ),
    click.option("-R", "--recursive", is_flag=True, help="Search the folders of -f for apps."),
    click.option(
        "-k", "--kustomize", type=click.Path(), multiple=True, help="A kustomization's folder."
    ),
    click.option("--app", metavar="NAME", help="Only this app."),
    click.option("--exclude", metavar="GLOB", multiple=True, help="Pass over these paths."),
    click.option("--values", type=click.Path(), multiple=True, help="A values file for the chart."),
    click.option("--set", metavar="KEY=VALUE", multiple=True, help="A value for the chart."),
    click.option("--release", metavar="NAME", help="The name of the chart's release."),
    click.option("--fetch", is_flag=True, help="Let helm and kustomize download what is remote."),
    click.option("--live", is_flag=True, help="Read the cluster too, beneath the files."),
    context_option,
    kubeconfig_option,
    click.option(
        "-n", "--namespace", metavar="NAME", help="For objects that name none; also the focus."
    ),
    click.option(
        "--demo",
        type=click.Choice(list(DEMOS)),
        is_flag=False,
        flag_value=DEFAULT_DEMO,
        metavar="[NAME]",
        help=f"A built-in example: {', '.join(DEMOS)}.",
    ),
    click.option(
        "--nodes",
        metavar="SHAPE",
        multiple=True,
        help="Assume nodes: 3x2 is 3 zones of 2. Also 3x2,m6i.xlarge, or"
        " 2+2+1,cpu=8,disk=ssd,db=yes:NoSchedule.",
    ),
    click.option(
        "--cluster",
        metavar="NAME=PATH",
        multiple=True,
        help="Another cluster, from a path or from context:NAME.",
    ),
    click.option(
        "--assume",
        metavar="KEY=VALUE",
        multiple=True,
        help="What the input does not state: kubernetes=1.35, strimzi=0.45, "
        "provider=eks (or gke, aks, openshift, none), or scoring=MostAllocated.",
    ),
    click.option(
        "--autoscale/--no-autoscale",
        default=None,
        help="Also infer node groups from labels; or add no nodes at all.",
    ),
    click.option("--seed", type=int, default=0, metavar="N", help="Tie-breaking."),
    click.option("--from-scratch", is_flag=True, help="Place changed workloads anew: no rollout."),
    *(_what_if_option(*each) for each in WHAT_IFS),
)


def takes_sources(function: Callable[..., int]) -> Callable[..., int]:
    """Give a command the source and what-if flags, which it receives as `request`."""

    @wraps(function)
    def command(**values: Any) -> int:
        request = _take_request(values)
        return function(request=request, **values)

    for option in reversed(_OPTIONS):
        option(command)
    return command


def _take_request(values: dict[str, Any]) -> "Request":
    with importing():
        from podgrid_engine.cluster.options import Options
        from podgrid_engine.sources.loading import SourceSpec
        from podgrid_engine.sources.request import Request

    take = values.pop
    return Request(
        SourceSpec(
            paths=take("filename"),
            recursive=take("recursive"),
            kustomizations=take("kustomize"),
            searched=take("path", click.get_current_context().meta.get(PATHS, ())),
            excludes=take("exclude"),
            values=take("values"),
            settings=take("set"),
            release=take("release"),
            fetch=take("fetch"),
            live=take("live"),
            context=take("context"),
            kubeconfig=take("kubeconfig"),
            namespace=take("namespace"),
            app=take("app"),
        ),
        DEMOS.get(take("demo")),
        _pairs("--cluster", take("cluster"), "eu=eu.yaml or eu=context:prod-eu"),
        Options(
            nodes=take("nodes"),
            assume=_pairs("--assume", take("assume"), "kubernetes=1.33"),
            seed=take("seed"),
            from_scratch=take("from_scratch"),
            autoscale=take("autoscale"),
        ),
        _take_what_ifs(values),
    )


def _pairs(flag: str, texts: Iterable[str], example: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        key, _, value = text.partition("=")
        if not (key and value):
            raise InputError(f"{flag} {text}: expected a name and a value, such as {example}")
        if pairs.setdefault(key, value) != value:
            raise InputError(f"{flag} {key} is given twice")
    return pairs


def _take_what_ifs(values: dict[str, Any]) -> list[tuple[str, str]]:
    """Click groups values by flag; only its parser knows the order in which they came."""
    given = {}
    for flag, form, _ in WHAT_IFS:
        name = flag.replace("-", "_")
        value = values.pop(name)
        given[name] = iter([(flag, text) for text in (value if form else [""] * value)])
    context = click.get_current_context()
    if context.invoked_subcommand:
        return []
    order = context.command.make_parser(context).parse_args(list(context.meta[ARGUMENTS]))[2]
    return [next(given[each.name]) for each in order if each.name in given]
