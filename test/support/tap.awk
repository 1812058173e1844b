# Judges one suite's log for test/run. A log may hold several TAP streams, so plans are added up.
# Whatever comes between two results is the output of the later one.
#
# Prints the failures, the skips and a summary, and appends "passed failed skipped" to `counts`.

BEGIN { shown_lines = 60 }

function fail(what,    line) {
    failed++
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
            skipped++
            print "SKIP " suite ": " name ": " reason
        }
    } else {
        passed++
    }
    held = 0
    next
}

{ output[held++] = $0 }

END {
    if (status != 0 && seconds >= time_limit) fail("ran past its limit of " time_limit " s")
    else if (status != 0) fail("exited with status " status)
    else if (!plans) fail("printed no plan")
    else if (results != planned) fail("planned " planned " tests and ran " (results + 0))

    printf "%-4s %s (%d passed, %d s)", failed ? "FAIL" : "ok", suite, passed, seconds
    print failed ? ": see " FILENAME : ""
    print passed + 0, failed + 0, skipped + 0 >> counts
}
