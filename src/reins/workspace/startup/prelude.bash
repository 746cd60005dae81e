# Bash reads this before each command (BASH_ENV), so the command's own text runs unchanged.
# Descriptor 99 carries a report back to Reins: fields that end in NUL, each named by a letter.
unset BASH_ENV

# The statuses of the last pipeline, those of an earlier one that failed, and the final folder.
trap '{ printf "s%s\0f%s\0d%s\0" "${PIPESTATUS[*]}" "${_reins_pipe-}" "${PWD-}" >&99; } 2>/dev/null' EXIT

# Keep the first pipeline in which a stage before the last failed. 141 is SIGPIPE, as in
# `yes | head`. `case` and `[[` leave $? and $_ as they were.
case $BASH_EXECUTION_STRING in *"|"*)
    trap '{ case ${PIPESTATUS[*]} in "141 "*) ;; *[1-9]*" "*) [[ ${_reins_pipe:=${PIPESTATUS[*]}} ]] ;; esac; } 2>/dev/null' DEBUG
esac

# A job may run under other mounts, where `kill` cannot see it, so Reins ends it.
stop_job() {
    printf 'k%s\0' "$@" >&99
    sleep 0.2
}

# A background job lasts as long as its children, so that `server &` can be stopped too.
if [[ ${REINS_JOB-} ]]; then
    unset REINS_JOB
    trap wait EXIT
fi

if [[ ${REINS_MEASURE-} ]]; then
    . "${BASH_SOURCE%/*}/measure.bash"
fi
