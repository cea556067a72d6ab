/* Fills three gaps between Wine 8 and Windows 10. It is built as bcryptprimitives.dll, which Wine lacks, and which
   Rust's standard library loads into every process. */
#include <windows.h>
#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE bytes, SIZE_T length) { return RtlGenRandom(bytes, length); }

/* Windows 8 added a last field, of flags that nobody sets here. Wine refuses the longer structure. */
static BOOL WINAPI create_chain_engine(CERT_CHAIN_ENGINE_CONFIG *config, HCERTCHAINENGINE *engine) {
    enum { SIZE_IN_WINDOWS_7 = 80 };
    DWORD shorter[SIZE_IN_WINDOWS_7 / sizeof(DWORD)];
    memcpy(shorter, config, sizeof shorter);
    shorter[0] = sizeof shorter;
    return CertCreateCertificateChainEngine((CERT_CHAIN_ENGINE_CONFIG *)shorter, engine);
}

/* Rust unlocks a file twice, and expects Windows' error for the second time. */
static BOOL WINAPI unlock_file(HANDLE file, DWORD start_low, DWORD start_high, DWORD length_low, DWORD length_high) {
    BOOL done = UnlockFile(file, start_low, start_high, length_low, length_high);
    if (!done && GetLastError() == ERROR_LOCK_VIOLATION) SetLastError(ERROR_NOT_LOCKED);
    return done;
}

/* Has the library at `base` call `replacement` in place of a function that it imports. */
static void redirect(BYTE *base, const char *library, const char *function, void *replacement) {
    IMAGE_NT_HEADERS *headers = (IMAGE_NT_HEADERS *)(base + ((IMAGE_DOS_HEADER *)base)->e_lfanew);
    IMAGE_DATA_DIRECTORY table = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IAT];
    void **imports = (void **)(base + table.VirtualAddress);
    void *original = GetProcAddress(GetModuleHandleA(library), function);
    for (DWORD index = 0, protection; index < table.Size / sizeof *imports; index++) {
        if (imports[index] == original && VirtualProtect(imports + index, sizeof *imports, PAGE_READWRITE, &protection)) {
            imports[index] = replacement;
        }
    }
}

typedef struct { ULONG flags; const LSA_UNICODE_STRING *path, *name; BYTE *base; } Loading;

static void CALLBACK on_loading(ULONG reason, const Loading *loading, void *context) {
    enum { LOADED = 1 };
    if (reason != LOADED || wcsncmp(loading->name->Buffer, L"rowmill_", 8)) return;
    redirect(loading->base, "crypt32.dll", "CertCreateCertificateChainEngine", create_chain_engine);
    redirect(loading->base, "kernel32.dll", "UnlockFile", unlock_file);
}

BOOL WINAPI DllMain(HINSTANCE self, DWORD reason, void *reserved) {
    static void *registration;
    FARPROC watch = GetProcAddress(GetModuleHandleA("ntdll.dll"), "LdrRegisterDllNotification");
    return reason != DLL_PROCESS_ATTACH || (LONG)watch(0, on_loading, NULL, &registration) == 0;
}
