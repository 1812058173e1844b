# Judges one suite's log for test/run. A log may hold several TAP streams, so plans are added up.
# Whatever comes between two results is the output of the later one.
#
# Prints the failures, the skips and a summary, and appends "passed failed skipped" to `counts`.
# With tap=yes it prints the same verdicts as one TAP stream instead, with all output as comments.

BEGIN { shown_lines = 60 }

function print_tap(result, what) { print result " " (passed + failed + skipped) " - " what }

function pass(what) {
    passed++
    if (tap == "yes") print_tap("ok", what)
}

function skip(what, why) {
    skipped++
    if (tap == "yes") print_tap("ok", what " # SKIP " why)
    else print "SKIP " suite ": " what ": " why
}

function fail(what,    line) {
    failed++
    if (tap == "yes") {
        gsub(/#/, "", what)  # "# TODO" would excuse the failure
        print_tap("not ok", what)
        return
    }
    print "FAIL " suite ": " what
    line = held > shown_lines ? held - shown_lines : 0
    if (line) print "    (" line " earlier lines are in " FILENAME ")"
    for (; line < held; line++) print "    " output[line]
    held = 0
}

/^1\.\.[0-9]+( |$)/ {
    plans++
    planned += substr($1, 4)
    next
}

/^(not )?ok( |$)/ {
    results++
    name = $0
    sub(/^(not )?ok *[0-9]* *(- )?/, "", name)
    if ($1 == "not") {
        fail(name)
    } else if (match(name, / ?# SKIP ?/)) {
        reason = substr(name, RSTART + RLENGTH)
        name = substr(name, 1, RSTART - 1)
        if (strict == "true" && reason !~ /^needs a GPU/) {
            fail(name " may not skip in CI: " reason)
        } else {
            skip(name, reason)
        }
    } else {
        pass(name)
    }
    held = 0
    next
}

tap == "yes" { print (/^#/ ? "" : "# ") $0 }

{ output[held++] = $0 }

END {
    if (status != 0 && seconds >= time_limit) fail("ran past its limit of " time_limit " s")
    else if (status != 0) fail("exited with status " status)
    else if (!plans) fail("printed no plan")
    else if (results != planned) fail("planned " planned " tests and ran " (results + 0))

    if (tap == "yes") {
        print "1.." (passed + failed + skipped)
        exit
    }
    printf "%-4s %s (%d passed, %d s)", failed ? "FAIL" : "ok", suite, passed, seconds
    print failed ? ": see " FILENAME : ""
    print passed + 0, failed + 0, skipped + 0 >> counts
}
