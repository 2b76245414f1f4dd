import bindkit
from bindkit.cli import options


def info(
    output: options.Output = "-",
    model: options.Model = None,
    tf: options.Tfs = None,
    family: options.Families = None,
    threads: options.Threads = None,
) -> None:
    """What does this model hold?"""
    bindkit.BindSpace.load(model).info(tf=tf, family=family, output=output)
