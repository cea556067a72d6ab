/* Stands in for the few Unix programs that cases have a job run. Its file's name says which one to be. */
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <windows.h>
#include <shlwapi.h>

/* The C runtime expands wildcards, which `cmd` leaves to each program. */
int _dowildcard = -1;

static int move(wchar_t *from, const wchar_t *to) {
    wchar_t place[4096];
    wchar_t *name = from + wcslen(from);
    while (name > from && !wcschr(L"/\\", name[-1])) name--;
    swprintf(place, ARRAYSIZE(place), PathIsDirectoryW(to) ? L"%ls/%ls" : L"%ls", to, name);
    return MoveFileExW(from, place, MOVEFILE_REPLACE_EXISTING);
}

static int print(const wchar_t *path) {
    FILE *file = _wfopen(path, L"rb");
    if (!file) return !fwprintf(stderr, L"cat: %ls: No such file\n", path);
    for (int byte; (byte = getc(file)) != EOF;) putchar(byte);
    return !fclose(file);
}

static int touch(const wchar_t *path) {
    FILE *file = _wfopen(path, L"ab");
    return file && !fclose(file);
}

/* The `kill -9 $PPID` of a case, which means its job. Wine starts Linux's program, but can't wait for it. */
static int kill_job(void) {
    wchar_t line[64];
    STARTUPINFOW startup = {sizeof startup};
    PROCESS_INFORMATION process;
    swprintf(line, ARRAYSIZE(line), L"kill -9 %ls", _wgetenv(L"ROWMILL_TEST_PID"));
    if (CreateProcessW(L"Z:\\bin\\kill", line, NULL, NULL, FALSE, 0, NULL, NULL, &startup, &process)) Sleep(60000);
    return 1;
}

int wmain(int count, wchar_t **words) {
    wchar_t path[MAX_PATH];
    GetModuleFileNameW(NULL, path, MAX_PATH);
    PathRemoveExtensionW(path);
    const wchar_t *program = PathFindFileNameW(path);
    _setmode(_fileno(stdout), _O_BINARY);
    if (!wcscmp(program, L"test")) return !PathFileExistsW(words[2]);
    if (!wcscmp(program, L"kill")) return kill_job();
    int succeeds = 1;
    for (int index = 1; index < count; index++) {
        if (!wcscmp(program, L"cat")) succeeds &= print(words[index]);
        if (!wcscmp(program, L"mv") && index < count - 1) succeeds &= move(words[index], words[count - 1]);
        if (!wcscmp(program, L"rm")) succeeds &= DeleteFileW(words[index]);
        if (!wcscmp(program, L"sleep")) Sleep(_wtof(words[index]) * 1000);
        if (!wcscmp(program, L"touch")) succeeds &= touch(words[index]);
    }
    return !succeeds;
}
