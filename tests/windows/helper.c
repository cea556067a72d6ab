/* The other programs that windows.cases needs. The first argument says which one to be. */
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <windows.h>

static void say(const wchar_t *text) {
    char bytes[4096];
    WideCharToMultiByte(CP_UTF8, 0, text, -1, bytes, sizeof bytes, NULL, NULL);
    printf("[%s]\n", bytes);
    fflush(stdout);
}

/* Gives up after a minute, so that a case which fails leaves no process. */
static void wait_for(const wchar_t *file) {
    for (int tries = 0; tries < 3000 && GetFileAttributesW(file) == INVALID_FILE_ATTRIBUTES; tries++) Sleep(20);
}

int wmain(int count, wchar_t **words) {
    _setmode(_fileno(stdout), _O_BINARY);
    if (!wcscmp(words[1], L"arguments")) {
        for (int index = 2; index < count; index++) say(words[index]);
    } else if (!wcscmp(words[1], L"hold") || !wcscmp(words[1], L"read")) {
        /* hold FILE UNTIL: keeps FILE open as Excel does, until there is a file UNTIL.
           read FILE UNTIL: the same as `fopen` does, which lets others write it and not replace it. */
        DWORD sharing = FILE_SHARE_READ | (wcscmp(words[1], L"read") ? 0 : FILE_SHARE_WRITE);
        HANDLE file = CreateFileW(words[2], GENERIC_READ, sharing, NULL, OPEN_EXISTING, 0, NULL);
        if (file == INVALID_HANDLE_VALUE) return 1;
        say(L"held");
        wait_for(words[3]);
    } else {
        return 1;
    }
    return 0;
}
