# Sets a command up so that its tests record which lines they run (see checks/coverage).
# It is done here since only the command's own shell has its /tmp and its final variables.

_reins_startup=${BASH_SOURCE%/*}

_reins_python_path() {
    case :${PYTHONPATH-}: in *":$_reins_startup:"*) ;; *)
        export PYTHONPATH=$_reins_startup${PYTHONPATH:+:$PYTHONPATH}
    esac
}

_reins_measure_python() {
    printf %s "$REINS_MEASURE_PYTHON" >"$REINS_MEASURE/python-plan" || return
    export REINS_LINES=$REINS_MEASURE
    case :${PYTHONPATH-}: in *":$_reins_startup:"*) ;; *) export REINS_NO_BYTECODE=1 ;; esac
    _reins_python_path
    # `PYTHONPATH=src pytest` would hide sitecustomize.py, so a function puts its folder back.
    local program
    for program in ${REINS_MEASURE_PROGRAMS-}; do
        if type -P "$program" >/dev/null; then
            eval "$program() ( _reins_python_path; exec $program \"\$@\" )"
        fi
    done
}

_reins_measure_node() {
    [[ ${NODE_V8_COVERAGE-} || $_reins_startup == *[\"\\]* ]] && return
    export NODE_V8_COVERAGE=$REINS_MEASURE
    export NODE_OPTIONS="${NODE_OPTIONS:+$NODE_OPTIONS }--require \"$_reins_startup/started.cjs\""
}

_reins_measure_go() {
    local flags
    flags=$(go env GOFLAGS) || return # with those of `go env -w`, which the variable would hide
    [[ $flags == *-cover* || $flags == *-overlay* || $REINS_MEASURE == *[[:space:]]* ]] && return
    # A toolchain that Go downloaded may lack a tool that coverage needs, which fails the run.
    [[ $(go env GOROOT) == *toolchain@* ]] && return
    flags="${flags:+$flags }-coverprofile=$REINS_MEASURE/go-profile"
    export GOFLAGS="$flags -coverpkg=$REINS_MEASURE_GO"
}

if command -p mkdir -m 700 "$REINS_MEASURE"; then
    [[ ${REINS_MEASURE_PYTHON-} ]] && _reins_measure_python
    [[ ${REINS_MEASURE_NODE-} ]] && _reins_measure_node
    [[ ${REINS_MEASURE_GO-} ]] && _reins_measure_go
fi 2>/dev/null
unset "${!REINS_MEASURE@}"
