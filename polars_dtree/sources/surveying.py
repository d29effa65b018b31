"""Surveys the features of rows that are in memory."""

from __future__ import annotations

from polars_dtree.columns.keyed import read_key_table
from polars_dtree.kernels.cells import new_cells
from polars_dtree.kernels.levels import new_level_space
from polars_dtree.kernels.refine import new_refiner
from polars_dtree.kernels.sorted_nodes import Table
from polars_dtree.kernels.survey import Survey, new_survivors, survey_features
from polars_dtree.kernels.tasks import Tasks
from polars_dtree.sources.binning import quantiles_for, sample_places
from polars_dtree.sources.source import Growth, sizes_of
from polars_dtree.workers import Workers


def fill_survey(survey: Survey, table: Table, growth: Growth, workers: Workers) -> None:
    rows, width = int(sizes_of(survey.nodes)[0]), len(table.features)
    lanes, levels = growth.rules["lanes"], int(table.features["levels"].max())
    sampled = table.members.rows[sample_places(rows, quantiles_for(rows) // 2)]
    samples = read_key_table(table.columns, sampled)
    samples.sort()

    def work(tasks: Tasks) -> None:
        cells = new_cells(rows, len(sampled), lanes, levels)
        survivors, scanner = new_survivors(rows, len(cells.spans)), growth.new_scanner()
        space = new_level_space(max(levels, len(cells.spans)))
        refiner = new_refiner(rows, lanes, len(table.members.weights) > 0)
        survey_features(table, samples, survey, cells, survivors, scanner, space, refiner, tasks)

    workers.run(work, width, 4 * rows * width)
