# The pages keep their places, so that the links between them hold.
nobase_dist_doc_DATA = \
    CHANGELOG.md CONTRIBUTING.md README.md \
    docs/api.md \
    docs/cluster.md \
    docs/configuration.md \
    docs/cxx.md \
    docs/glossary.md \
    docs/guarantees.md \
    docs/install.md \
    docs/mpi.md \
    docs/performance.md \
    docs/pools.md \
    docs/python.md \
    docs/regions-and-routes.md \
    docs/report.md \
    docs/routing.md \
    docs/sharing.md \
    docs/troubleshooting.md \
    docs/performance.json \
    docs/dev/adapters.md \
    docs/dev/architecture.md \
    docs/dev/benchmarks.md \
    docs/dev/concurrency.md \
    docs/dev/diagnosis.md \
    docs/dev/figures.md \
    docs/dev/front.md \
    docs/dev/hooking.md \
    docs/dev/library.md \
    docs/dev/lookups.svg \
    docs/dev/mpis.md \
    docs/dev/pools.md \
    docs/dev/reductions.md \
    docs/dev/releasing.md \
    docs/dev/reports.md \
    docs/dev/settings.md \
    docs/dev/transfer.md
