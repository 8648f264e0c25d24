/* Inside the flash store: sector headers, and the entries that run on from one sector to the next. */
#ifndef TINES_FLASH_LOG_H
#define TINES_FLASH_LOG_H

#include "tines_flash.h"

#define LOG_ERASED 0xFF
#define LOG_HEADER_SIZE 32
#define LOG_ENTRY_OVERHEAD 8 /* kind, state, size and checksum */
#define LOG_RECORD_SIZE 88
#define LOG_CLOCK_SIZE 8
#define LOG_CHUNK 128 /* bytes read at once, on the stack */
#define LOG_REMOVED 0 /* the state in a change that forgets its record */

enum { LOG_PUT = 1, LOG_CHANGE = 2, LOG_COMMIT = 3, LOG_SEAL = 4, LOG_NOTE = 5 };

/* ---- Geometry -------------------------------------------------------------------------------- */

static inline uint32_t log_padded(const tines_flash *flash, uint32_t size) {
    return (size + flash->device.program_size - 1) & ~(flash->device.program_size - 1);
}

static inline uint32_t log_entry_size(const tines_flash *flash, uint32_t contents) {
    return log_padded(flash, LOG_ENTRY_OVERHEAD + contents);
}

static inline uint32_t log_put_size(const tines_flash *flash, const tines_record *record) {
    return log_entry_size(flash, LOG_RECORD_SIZE + (uint32_t)record->body_size);
}

/* The bytes of a sector that its two headers take, and those left for entries. */
static inline uint32_t log_headers_size(const tines_flash *flash) {
    return log_padded(flash, 2 * LOG_HEADER_SIZE);
}
static inline uint32_t log_sector_room(const tines_flash *flash) {
    return flash->device.sector_size - log_headers_size(flash);
}

/* A generation takes at most half, so that the next can be written without touching it. */
static inline uint32_t log_max_sectors(const tines_flash *flash) { return flash->device.sector_count / 2; }

/* ---- Headers --------------------------------------------------------------------------------- */

/* Put both headers of `sector`, and their padding, in flash->page. */
void tines_log_build_headers(tines_flash *flash, const tines_flash_log *log, uint32_t sector);

/* Program the first `size` bytes of flash->page, and verify them. */
bool tines_log_program(const tines_flash *flash, uint32_t address, uint32_t size);

/* The generation that `sector` is in, as far as that sector. TINES_FLASH_FOREIGN if it has no header. */
tines_flash_status tines_log_read_header(const tines_flash *flash, uint32_t sector, tines_flash_log *log);

/* ---- Entries --------------------------------------------------------------------------------- */

/* Appends one entry: begin, write exactly `size` bytes, finish. After a failure it does nothing. */
typedef struct log_writer {
    tines_flash *flash;
    tines_flash_log *log;
    uint32_t crc, buffered;
    bool ok;
} log_writer;

void tines_log_begin(log_writer *writer, tines_flash *flash, tines_flash_log *log, uint8_t kind,
                     uint8_t state, uint32_t size);
void tines_log_write(log_writer *writer, const uint8_t *data, uint32_t size);
void tines_log_write_record(log_writer *writer, const tines_record *record);
bool tines_log_finish(log_writer *writer);

/* Reads one entry of flash->log: open, read, close. Nothing is to be trusted until close says so. */
typedef struct log_reader {
    const tines_flash *flash;
    uint32_t at, left, crc;
    tines_flash_status status; /* OK, DAMAGED or FAILED */
    uint8_t kind, state;
    uint16_t size;
} log_reader;

void tines_log_open(log_reader *reader, const tines_flash *flash, uint32_t position);
void tines_log_read(log_reader *reader, uint8_t *out, uint32_t size);
void tines_log_read_record(log_reader *reader, tines_record *record);
void tines_log_skip(log_reader *reader, uint32_t size);
tines_flash_status tines_log_close(log_reader *reader);

/* Move `*position` on to the next unit of flash->log that starts with a known kind, or to its end. */
bool tines_log_seek_entry(const tines_flash *flash, uint32_t *position);

/* ---- The index, and recovery ----------------------------------------------------------------- */

tines_record *tines_flash_lookup(const tines_flash *flash, const tines_id *id);

/* Set the state of a record in the index, which may be LOG_REMOVED. */
void tines_flash_apply(tines_flash *flash, tines_record *record, uint8_t state);

/* Put a note in the index, or take it out if its size is 0. False if there are too many. */
bool tines_flash_index_note(tines_flash *flash, tines_flash_note note);

/* Find the newest generation with a commit, and index it. Writes only to claim a blank device. */
tines_flash_status tines_flash_recover(tines_flash *flash, uint32_t random, bool salvage);

#endif
