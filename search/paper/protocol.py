"""The paper's experiments (Ji, Sun and Lu, section 6.2): their sizes, and the errors it reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Protocol:
    """One data set's experiments. Errors are in per cent, (without, with privileged features)."""

    table: str
    task_errors: tuple[tuple[float, float], ...]  # each task alone
    pooled_errors: tuple[float, float]  # ALL
    multitask_errors: tuple[float, float]  # MTL
    training_file_rows: int  # the usual split trains on these, which come first
    test_rows: int  # of each repeat in Figure 1
    sizes: tuple[int, ...] = (260, 520, 1040, 2080)  # our choice
    repeats: int = 10


PROTOCOLS = {
    "isolet": Protocol(
        table="Table 2",
        task_errors=((8.66, 8.14), (9.69, 9.17), (10.71, 10.31), (11.03, 10.56), (11.23, 9.97)),
        pooled_errors=(7.67, 6.79),
        multitask_errors=(5.39, 4.52),
        training_file_rows=6238,
        test_rows=1500,
    ),
    "sad": Protocol(
        table="Table 3",
        task_errors=((6.64, 6.28), (11.66, 11.19)),
        pooled_errors=(9.34, 7.79),
        multitask_errors=(4.85, 4.45),
        training_file_rows=6600,
        test_rows=1700,
    ),
}
