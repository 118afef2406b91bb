#include "faults.h"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <sstream>
#include <vector>

namespace {

const int MOST_LOGGED_CALLS = 8;

struct planned {
    std::string function, effect;
    long launches, skip, times, struck;
};

struct state {
    std::mutex guard;
    std::vector<planned> faults;
    std::map<std::string, int> calls;
    long launches = 0;
    bool started_since_fault = false;

    state() {
        const char *list = getenv("STAND_IN_FAIL");
        std::istringstream entries(list ? list : "");
        for (std::string entry, program; std::getline(entries, entry, ';');) {
            planned fault = {};
            std::istringstream words(entry);
            if (!(words >> program >> fault.function >> fault.effect >> fault.launches >> fault.skip >>
                  fault.times))
                abort();
            if (program == program_invocation_short_name)
                faults.push_back(fault);
        }
    }
};

/* Never destroyed, as calls come during exit. */
state &shared() {
    static state &one = *new state;
    return one;
}

void append(const char *path, const std::string &line) {
    if (FILE *file = path ? fopen(path, "ae") : nullptr) {
        fprintf(file, "%s %s\n", program_invocation_short_name, line.c_str());
        fclose(file);
    }
}

} // namespace

size_t effect::bend(size_t truth) const {
    return word == "zero"    ? 0
           : word == "half"  ? truth / 2
           : word == "twice" ? truth * 2
           : word == "huge"  ? size_t(1) << 60
                             : truth;
}

effect strike(const char *function, bool idle) {
    state &all = shared();
    std::lock_guard<std::mutex> held(all.guard);
    if (all.calls[function]++ < MOST_LOGGED_CALLS)
        append(getenv("STAND_IN_LOG"), function);
    for (planned &fault : all.faults) {
        if (fault.function != function || all.launches < fault.launches || (idle && fault.launches) ||
            fault.struck == fault.times || fault.skip-- > 0)
            continue;
        if (fault.struck++ == 0) {
            append(getenv("STAND_IN_LOG"), "struck " + fault.function);
            all.calls.clear();
        }
        all.started_since_fault = false;
        return {atoi(fault.effect.c_str()), fault.effect};
    }
    return {0, ""};
}

void note_launch() {
    std::lock_guard<std::mutex> held(shared().guard);
    shared().launches++;
}

void note_start() {
    state &all = shared();
    std::lock_guard<std::mutex> held(all.guard);
    all.started_since_fault = !all.faults.empty();
    for (const planned &fault : all.faults)
        all.started_since_fault &= fault.struck == fault.times;
}

void note_counted() {
    std::lock_guard<std::mutex> held(shared().guard);
    if (shared().started_since_fault)
        append("recovered", "");
    shared().started_since_fault = false;
}
