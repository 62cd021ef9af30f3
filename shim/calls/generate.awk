# Turns the *.calls tables into the file that `-v output=` names: wrappers, entries, exports, rows,
# declarations or docs.
#
#   library KIND STEM VERSION...       starts a library; its sonames are STEM.so.VERSION
#   unversioned KIND STEM VERSION      starts one whose symbols have no versions, so none is exported;
#                                      VERSION is - for a soname that ends in .so
#   [*]NAME[+TWIN][@FROM[-TO]] KIND PARAMETER...
#       HOOK C-EXPRESSION
#
# A star marks a call that a training step makes: their wrappers lie together, on few pages.
# TWIN is the suffix of the per-thread-stream form. FROM and TO are the versions at which
# cuGetProcAddress hands out this signature. KIND is an enum call_kind. Indented lines continue a row.
#
# A parameter is a type, or a run of them: p(ointer), i(nt), l(ong), f(loat), d(ouble), g (dim3),
# u (ncclUniqueId).
# TYPE:ROLE is an enum argument_role. TYPE:label is a number to record or, for a pointer, a
# descriptor; label[] is an array of descriptors. p:VALUES is the list of a kernel's arguments.
#
# In hooks $1 is the first parameter, $STREAM the stream and $ARGUMENTS the recorded arguments.
#   before    runs before the call, and may declare a variable for `after`
#   after     runs after a success
#   returned  runs after a success or a failure, with `status`
#   issues    the arguments of nccl_issue(), for a collective, a send or a receive
#   sets      describes the descriptor $1, also when the library refuses the values
#   completes when a success proves the stream's launches complete; `device` for every stream's

BEGIN {
    split("p:void *,i:int ,l:uint64_t ,f:float ,d:double ,g:struct dim3 ,u:struct nccl_id ", pairs, ",")
    for (n in pairs)
        c_type[substr(pairs[n], 1, 1)] = substr(pairs[n], 3)
    if (output == "docs")
        print "# Wrapped calls\n\n`make docs` writes this page from the tables in `shim/calls`."
    else
        print "/* Generated from shim/calls. */"
    if (output == "wrappers")
        print "#include \"shim/calls/wrapper.h\""
    if (output == "entries")
        print "#include \"shim/bind/entry.inc\""
    # An unversioned reference would bind to the first node, so that one exports nothing.
    if (output == "exports")
        print "CUDNNWATCH_NONE { local: entry_*; };\nCUDNNWATCH_PRIVATE {};"
}

/^#/ || NF == 0 { next }
/^ +(before|after|returned|issues|sets|completes) / { key = $1; sub(/^ +[a-z]+ /, ""); hook[key] = $0; next }
/^ / { row = row $0; next }
{ finish_row() }
$1 == "library" || $1 == "unversioned" { start_library(); next }
{ row = $0 }

END {
    finish_row()
    if (output == "rows")
        emit_prefixes()
    if (output == "entries") {
        print "THUNKS_BEGIN\n.rept VARIANTS - FIRST_THUNK"
        for (n = 0; n < call_count; n++)
            print "THUNK " call_names[n]
        print ".set .Lvariant, .Lvariant + 1\n.endr\n.cfi_endproc"
    }
}

function start_library(    n) {
    library = $2
    versioned = $1 == "library"
    soname_count = NF - 3
    for (n = 0; n < soname_count; n++) {
        sonames[n] = $3 ".so." $(n + 4)
        if (output == "exports" && versioned)
            print sonames[n] " {};"
        if (output == "rows")
            printf "SONAME(%s, \"%s\", \"%s\", %d, %d)\n", toupper(library), $3,
                $(n + 4) == "-" ? "" : $(n + 4), n, !versioned
    }
    if (output == "docs") {
        printf "\n## %s\n\nSoname versions:", $3
        for (n = 4; n <= NF; n++)
            printf " %s%s", $n, n < NF ? "," : ".\n\n"
        print "| call | kind | recorded at a failure |\n|---|---|---|"
    }
}

function finish_row(    words, count, head, range, n, k, part) {
    if (row == "")
        return
    often = sub(/^\*/, "", row)
    count = split(row, words)
    split(words[1], head, "@")
    split(head[2], range, "-")
    first_version = range[1] + 0
    last_version = range[2] + 0
    split(head[1], part, "+")
    name = part[1]
    twin = part[2]
    kind = toupper(words[2])
    parameter_count = 0
    for (n = 3; n <= count; n++) {
        split(words[n], part, ":")
        for (k = 1; k <= length(part[1]); k++) {
            type[++parameter_count] = substr(part[1], k, 1)
            role[parameter_count] = part[2]
        }
    }
    emit(name, "false")
    often = 0
    if (twin != "")
        emit(name twin, "true")
    row = ""
    split("", hook)
}

# What the symbols that share their first two letters all start with. It rules other names out fast.
function emit_prefixes(    n, symbol, group, prefix, order, count) {
    for (n = 0; n < call_count; n++) {
        symbol = call_names[n]
        if (symbol == "dlopen") # stands for a missing driver, and is never looked up
            continue
        group = substr(symbol, 1, 2)
        if (!(group in prefix)) {
            prefix[group] = symbol
            order[count++] = group
        }
        while (index(symbol, prefix[group]) != 1)
            prefix[group] = substr(prefix[group], 1, length(prefix[group]) - 1)
    }
    print "#ifdef PREFIX"
    for (n = 0; n < count; n++)
        printf "PREFIX(\"%s\")\n", prefix[order[n]]
    print "#endif"
}

function emit(symbol, per_thread,    n, text) {
    call_names[call_count++] = symbol
    if (output == "wrappers")
        emit_wrapper(symbol, per_thread)
    if (output == "entries" && versioned)
        for (n = 0; n < soname_count; n++)
            printf "EXPORT %s, %s, %d, .text.%swrap_%s\n", symbol, sonames[n], n,
                often ? "hot." : "", symbol
    if (output == "rows")
        printf "CALL(%s, \"%s\", %s, %s, %s, %d, %d)\n", symbol, name, toupper(library), kind,
            per_thread, first_version, last_version
    if (output == "declarations") {
        for (n = 1; n <= parameter_count; n++)
            text = text type[n]
        print library, symbol, name, first_version, last_version, text
    }
    if (output == "docs" && per_thread == "false") {
        for (n = 1; n <= parameter_count; n++)
            if (role[n] != "" && role[n] !~ /HANDLE|STREAM|PROPERTIES|VALUES|GRAPH/)
                text = text (text == "" ? "" : ", ") tolower(role[n])
        printf "| `%s`%s | %s | %s |\n", name, twin == "" ? "" : ", `" twin "`", tolower(kind), text
    }
}

function parameter_with(wanted,    n) {
    for (n = 1; n <= parameter_count; n++)
        if (role[n] == wanted)
            return "a" n
    return ""
}

function or_else(text, fallback) { return text == "" ? fallback : text }

function recorded_arguments(    n, list, label, what, value) {
    for (n = 1; n <= parameter_count; n++) {
        label = role[n]
        if (label == "" || label ~ /HANDLE|STREAM|VALUES/)
            continue
        if (label ~ /^[A-Z]/) {
            what = label
            label = ""
        } else {
            what = sub(/\[\]$/, "", label) ? "DESCRIPTORS" : type[n] == "p" ? "DESCRIPTOR" : "NUMBER"
        }
        value = (type[n] == "g" ? "(intptr_t)&a" : "(intptr_t)a") n
        list = list "{ARGUMENT_" what ", \"" label "\", " value "}, "
    }
    return "(const struct argument[]){" list "{0}}"
}

function stream_of(per_thread,    stream) {
    if (parameter_with("HANDLE") != "")
        stream = "shadow_stream(" parameter_with("HANDLE") ")"
    else if (parameter_with("CONFIG") != "")
        stream = "config_stream(" parameter_with("CONFIG") ")"
    else
        stream = or_else(parameter_with("STREAM"), "NULL")
    return "stream_key(" stream ", " per_thread ")"
}

function expand(text, per_thread,    at) {
    if ((at = index(text, "$ARGUMENTS")))
        text = substr(text, 1, at - 1) recorded_arguments() substr(text, at + 10)
    sub(/\$STREAM/, stream_of(per_thread), text)
    gsub(/\$/, "a", text)
    return text
}

function emit_hook(key, indent, per_thread) {
    if (key in hook)
        print indent expand(hook[key], per_thread) ";"
}

function emit_shapes(    n, shown) {
    if (parameter_with("PLAN") != "")
        print "    call_show_plan(&call, " parameter_with("PLAN") ");"
    for (n = 1; n <= parameter_count && shown < 3; n++)
        if (type[n] == "p" && role[n] ~ /^[a-z]+$/ && length(role[n]) < 6)
            printf "    call_show_tensor(&call, %d, \"%s\", a%d);\n", shown++, role[n], n
}

function emit_success(per_thread,    stream) {
    stream = stream_of(per_thread)
    emit_hook("after", "        ", per_thread)
    emit_hook("sets", "        ", per_thread)
    if (hook["completes"] == "device")
        print "        device_mark_complete(epoch);"
    else if (hook["completes"] != "")
        print "        if (" expand(hook["completes"]) ") stream_mark_complete(" stream ", epoch);"
    if (kind != "LAUNCH" || library == "nccl") # NCCL launches when a group ends
        return
    print "        if (call_is_outermost(&call))"
    if (parameter_with("GRAPH") != "")
        print "            slot_replayed(call.slot, " stream ", " parameter_with("GRAPH") ", call.driver);"
    else
        printf "            call_launched(&call, %s, %d, %s, %s);\n", stream, parameter_with("KERNEL") != "",
            or_else(parameter_with("KERNEL"), "NULL"), or_else(parameter_with("VALUES"), "NULL")
    if (parameter_with("ALGO") != "")
        printf "        if (call_chose_algorithm(&call, %s, %s))\n", parameter_with("CONV"),
            parameter_with("ALGO")
    else if (parameter_with("PLAN") != "")
        print "        if (call_chose_plan(&call))"
    else
        return
    print "            choice_record(call_copy(&call), " recorded_arguments() ");"
}

function emit_wrapper(symbol, per_thread,    n, parameters, arguments, forward) {
    for (n = 1; n <= parameter_count; n++) {
        parameters = parameters (n > 1 ? ", " : "") c_type[type[n]] "a" n
        arguments = arguments (n > 1 ? ", " : "") "a" n
    }
    parameters = or_else(parameters, "void")
    forward = "((int (*)(" parameters "))call.binding->real)(" arguments ")"
    printf "\n%sint wrap_%s(%s)\n{\n    struct invocation call;\n", often ? "__attribute__((hot)) " : "",
        symbol, parameters
    if (kind == "PASSING") {
        printf "    call.binding = call_passes(CALL_%s, __builtin_return_address(0));\n", symbol
        emit_hook("before", "    ", per_thread)
        print "    return " forward ";\n}"
        return
    }
    printf "    if (!call_begin(&call, CALL_%s, KIND_%s, %d, __builtin_return_address(0)))\n", symbol,
        kind, library == "driver"
    print "        return " forward ";"
    if (kind !~ /SILENT|LOOKUP|QUICK/) {
        print "    call_show(&call, " or_else(parameter_with("KERNEL"), "NULL") ");"
        if (kind ~ /LAUNCH|SEARCH/)
            emit_shapes()
        print "    call_shown(&call);"
    }
    emit_hook("before", "    ", per_thread)
    if ("issues" in hook)
        print "    uint64_t number = nccl_issue(&call, " expand(hook["issues"], per_thread) ");"
    if (hook["completes"] != "")
        print "    uint32_t epoch = launches_close_epoch();"
    # These return nothing, so what is left in the register is no status.
    print kind == "SILENT" ? "    int status = (" forward ", 0);" : "    int status = " forward ";"
    emit_hook("returned", "    ", per_thread)
    if ("issues" in hook)
        print "    nccl_issued(&call, status, number);"
    print "    if (likely(status == 0)) {"
    emit_success(per_thread)
    print "        call_succeeded(&call);\n    } else {"
    emit_hook("sets", "        ", per_thread)
    print "        call_failed(call_copy(&call), status, " recorded_arguments() ");"
    if ("sets" in hook)
        print "        shadow_forget(a1);"
    print "    }\n    call_end(&call);\n    return status;\n}"
}
