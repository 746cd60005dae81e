"""Ruby's RSpec."""

from reins.checks.runners.rows import Format, Runner

RUNNERS = (
    Runner(
        "rspec",
        invoked=r"rspec",
        formats=(
            Format(
                r"^\d+ examples?, \d+ failures?.*",
                total=r"^(\d+) example",
                failed=r"(\d+) (?:failure|error)",
                skipped=r"(\d+) pending",
            ),
        ),
        failure=r"^rspec '?(?P<place>[^:\[\n]+)[:\[][\d:,\]]+'? # (.+)$",
        unloaded=r"^An error occurred while loading (\S+\.rb)\.",
        stopped=r"errors? occurred outside of examples",
        bail=r"--fail-fast|--next-failure|(?m:^[^#\n]*\.fail_fast *= *(true|\d))",
        settings=".rspec spec/spec_helper.rb",
        missing=r"^bundler: command not found.*|Bundler::GemNotFound|^Could not locate Gemfile",
        narrowing="-e --example -E --example-matches -t --tag -P --pattern --exclude-pattern "
        "--only-failures --next-failure",
        valued="-f --format -r --require -I -o --out --order --seed",
        idle="--dry-run --init -v --bisect",
        custom_report=r" (-f|--format)[= ]?(?![= ]|p|d)| (-o|--out)\b",
        config_files=r"\.rspec(-local)?|(spec|rails)_helper\.rb|bin/rspec",
    ),
)
