import bindkit
from bindkit.cli import options


def mutagenesis(
    source: options.Input,
    output: options.Output = "-",
    figure: options.Figure = None,
    model: options.Model = None,
    genome: options.Genome = None,
    width: options.Width = None,
    tf: options.Tfs = None,
    family: options.Families = None,
    head: options.Head = "label",
    threads: options.Threads = None,
) -> None:
    """What would each substitution in a sequence change?"""
    from bindkit.io.files import check_output
    from bindkit.io.writers import write_frame

    check_output(output, source, genome, model)
    space = bindkit.BindSpace.load(model)
    table = space.mutagenesis(source, genome=genome, width=width, tf=tf, family=family, head=head, threads=threads)
    if figure:
        bindkit.plot_mutagenesis(table, figure)
    write_frame(table, output)
