from pathlib import Path

from nestcount.assembly import assemble
from nestcount.assembly.labels.published import UnrelatedLabels, categories_frame
from nestcount.experiments.ingest import accept_study
from nestcount.experiments.job import logged
from nestcount.fitting.population import population_source
from nestcount.store.table_files import write_table
from nestcount.study.errors import NestcountError

with logged(snakemake) as job:
    try:
        study = assemble(
            [Path(table) for table in job.input.tables],
            [Path(file) for file in job.input.areas] or None,
            class_tables=dict(zip(job.params.classes, map(Path, job.input.classes), strict=True)),
            categories=Path(job.input.category_map) if job.input.category_map else None,
            bounds=Path(job.input.bounds) if job.input.bounds else None,
            population=population_source(Path(people))
            if (people := job.input.population)
            else None,
            **job.params.reading,
        )
    except UnrelatedLabels as error:
        # Snakemake deletes a failed job's outputs, so the template gets another name.
        template = Path(job.output.categories).with_stem("categories_template")
        write_table(error.template, template)
        raise NestcountError(
            f"{error} Fill in a copy of {template}, and name it as the study's `category_map`."
        ) from error
    accept_study(study, job.params.expected, job.output.study, job.output.summary)
    write_table(categories_frame(study.labels), job.output.categories)
