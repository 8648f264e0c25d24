/* Inside the flash store. From the bottom up:
 *
 *   flash_chip.c     reads that tell a torn word from a silent device, and programs that are read back
 *   flash_log.c      sector headers, and the stream of bytes that runs on from one sector to the next
 *   flash_entry.c    the entries in that stream; flash_format1.c reads those of format 1
 *   flash_index.c    what is live, in RAM
 *   flash_replay.c   one generation, read into the index
 *   flash_recover.c  which generation counts; flash_claim.c, for a device that has none
 *   flash_commit.c   room, commits and rewrites
 *   flash_store.c    the callbacks, and opening
 */
#ifndef TINES_FLASH_PRIVATE_H
#define TINES_FLASH_PRIVATE_H

#include <string.h>

#include "../support/checksum.h"
#include "tines_flash.h"

#define LOG_ERASED 0xFF
#define LOG_HEADER_SIZE 32
#define LOG_CHUNK 128 /* bytes read at once, on the stack */

static inline uint32_t log_least(uint32_t a, uint32_t b) { return a < b ? a : b; }

/* ---- The chip -------------------------------------------------------------------------------- */

/* OK; DAMAGED if a word cannot be read although the device answers; or FAILED. */
tines_flash_status tines_chip_read(const tines_flash_device *device, uint32_t address, uint8_t *out,
                                   uint32_t size);

typedef enum chip_look { CHIP_BLANK, CHIP_ZEROS, CHIP_OTHER, CHIP_UNREADABLE, CHIP_FAILED } chip_look;

/* What some bytes of one sector hold. */
chip_look tines_chip_look(const tines_flash_device *device, uint32_t address, uint32_t size);

/* Each reads back what it programmed. */
bool tines_chip_program(const tines_flash_device *device, uint32_t address, const uint8_t *data,
                        uint32_t size);
bool tines_chip_program_zeros(const tines_flash_device *device, uint32_t address, uint32_t size);

static inline bool chip_sync(const tines_flash_device *device) {
    return !device->sync || device->sync(device->context);
}

/* ---- Geometry -------------------------------------------------------------------------------- */

static inline uint32_t log_padded(const tines_flash *flash, uint32_t size) {
    return (size + flash->device.program_size - 1) & ~(flash->device.program_size - 1);
}

static inline uint32_t log_headers_size(const tines_flash *flash) {
    return log_padded(flash, 2 * LOG_HEADER_SIZE);
}

/* A sector's last unit is its end mark, unless that takes so much that a full log of format 1 would no
 * longer fit. */
static inline uint32_t log_end_mark_size(const tines_flash *flash, uint8_t version) {
    uint32_t unit = flash->device.program_size;
    return version > 1 && flash->device.sector_size >= 8 * unit ? unit : 0;
}

/* The bytes of a sector that are left for the stream. */
uint32_t tines_log_sector_room(const tines_flash *flash, uint8_t version);

/* A generation takes at most half, so that the next can be written without touching it. */
static inline uint32_t log_max_sectors(const tines_flash *flash) { return flash->device.sector_count / 2; }

/* ---- Sectors --------------------------------------------------------------------------------- */

/* A run of sectors, as one of their headers tells of it. */
typedef struct log_header {
    uint32_t generation, first, sectors;
    uint8_t version;
} log_header;

/* Write LOG_HEADER_SIZE bytes, for the last sector of the run. */
void tines_log_build_header(const tines_flash *flash, const log_header *header, uint8_t *out);

/* TINES_FLASH_FOREIGN if the sector has no header, and TINES_FLASH_DAMAGED if none can be read. */
tines_flash_status tines_log_read_header(const tines_flash *flash, uint32_t sector, log_header *header);

/* Make `log` that run, with an empty stream. */
void tines_log_start(tines_flash_log *log, const log_header *header);

/* The end mark of the log's last sector. It says that the store has gone on into the next one. */
chip_look tines_log_look_at_end_mark(const tines_flash *flash, const tines_flash_log *log);
void tines_log_set_end_mark(const tines_flash *flash, const tines_flash_log *log);

/* ---- The stream ------------------------------------------------------------------------------ */

/* Where the stream stands between one flush and the next. */
enum {
    LOG_OPEN,   /* anything may follow */
    LOG_SEALED, /* only a start mark may */
    LOG_MARKED  /* nothing has been programmed since the start mark */
};

/* Bytes wait in log->page until it is full or drained. After a failure they can still be read from there,
 * but nothing more may be appended. */
bool tines_log_append(const tines_flash *flash, tines_flash_log *log, const uint8_t *data, uint32_t size);

/* Pad what waits to whole units, and program it. */
bool tines_log_drain(const tines_flash *flash, tines_flash_log *log);

/* From LOG_SEALED to LOG_MARKED; and on to LOG_OPEN, for which a whole unit must be waiting. */
bool tines_log_set_start_mark(const tines_flash *flash, tines_flash_log *log);
bool tines_log_program_first_unit(const tines_flash *flash, tines_flash_log *log);

/* Bytes of flash->log. What lies past its end is TINES_FLASH_DAMAGED, and looks blank. */
tines_flash_status tines_log_fetch(const tines_flash *flash, uint32_t position, uint8_t *out, uint32_t size);
chip_look tines_log_look(const tines_flash *flash, uint32_t position, uint32_t size);

/* ---- Entries --------------------------------------------------------------------------------- */

/* The kinds below LOG_CHANGE are puts, each of a record in the state with that number. */
enum { LOG_PUT = 1, LOG_CHANGE = 6, LOG_NOTE, LOG_SEQ, LOG_COMMIT, LOG_SEAL, LOG_PAD };

#define LOG_REMOVED 0        /* the state in a change that forgets its record */
#define LOG_ENTRY_OVERHEAD 6 /* kind, size and checksum */
#define LOG_MAX_NUMBER_ENTRY (LOG_ENTRY_OVERHEAD + 8)
#define LOG_MAX_STUB (LOG_ENTRY_OVERHEAD + 3 + 3 * TINES_ID_SIZE + 5 * 8)

uint32_t tines_entry_put_size(const tines_record *record);
static inline uint32_t entry_note_size(uint32_t size) { return LOG_ENTRY_OVERHEAD + 1 + size; }

/* Appends one entry: begin, write exactly `size` bytes, finish. After a failure it does nothing. */
typedef struct entry_writer {
    const tines_flash *flash;
    tines_flash_log *log;
    uint32_t crc;
    bool ok;
} entry_writer;

void tines_entry_begin(entry_writer *writer, const tines_flash *flash, tines_flash_log *log, uint8_t kind,
                       uint32_t size);
void tines_entry_write(entry_writer *writer, const uint8_t *data, uint32_t size);
bool tines_entry_finish(entry_writer *writer);

/* Begin an entry, and write all but its body or value. */
void tines_entry_begin_put(entry_writer *writer, const tines_flash *flash, tines_flash_log *log,
                           const tines_record *record);
void tines_entry_begin_note(entry_writer *writer, const tines_flash *flash, tines_flash_log *log,
                            const tines_flash_note *note);

/* A whole entry of any other kind, all of which hold one number. */
bool tines_entry_write_number(const tines_flash *flash, tines_flash_log *log, uint8_t kind, uint64_t number);

/* Reads one entry of flash->log. Nothing is to be trusted until close says so. */
typedef struct entry_reader {
    const tines_flash *flash;
    uint32_t at, left, crc;
    tines_flash_status status; /* OK, DAMAGED or FAILED */
    uint8_t kind;
} entry_reader;

/* Open an entry at its last `size` bytes, which are its body or value. */
void tines_entry_open_tail(entry_reader *reader, const tines_flash *flash, uint32_t position, uint32_t size);
void tines_entry_read(entry_reader *reader, uint8_t *out, uint32_t size);
void tines_entry_skip(entry_reader *reader, uint32_t size);
tines_flash_status tines_entry_close(entry_reader *reader);

static inline void entry_require(entry_reader *reader, bool well_formed) {
    if (reader->status == TINES_FLASH_OK && !well_formed) reader->status = TINES_FLASH_DAMAGED;
}

/* All of an entry but its body or value. */
typedef struct log_entry {
    uint8_t kind;        /* LOG_PUT for every put */
    uint32_t next;       /* where the next one may start */
    tines_record record; /* of a put; of a change, the new state and the `place` of its record */
    tines_flash_note note;
    uint64_t number;
} log_entry;

tines_flash_status tines_entry_load(const tines_flash *flash, uint32_t position, log_entry *entry);

#define FORMAT1_SEAL 4 /* its first byte */

/* Read an entry's head, and return its state. Then read its fields. */
uint8_t tines_format1_read_head(entry_reader *reader);
void tines_format1_read_fields(entry_reader *reader, log_entry *entry);

/* ---- The index ------------------------------------------------------------------------------- */

tines_record *tines_index_find(const tines_flash *flash, const tines_id *id);
tines_flash_note *tines_index_find_note(tines_flash *flash, uint8_t key);

/* Each is false if the index is full. A note of size 0 is removed. */
bool tines_index_add(tines_flash *flash, const tines_record *record);
bool tines_index_set_note(tines_flash *flash, const tines_flash_note *note);

/* `state` may be LOG_REMOVED. */
void tines_index_set_state(tines_flash *flash, tines_record *record, uint8_t state);

/* ---- Seqs ------------------------------------------------------------------------------------ */

/* Until a record with one of an epoch's seqs is inserted, nothing shows that they pass through this store.
 * So while next_seq's counter is 0, each opening takes a whole epoch. */
static inline bool seq_is_counted(uint64_t seq) { return (uint32_t)seq != 0; }
static inline uint32_t seq_epoch(uint64_t seq) { return (uint32_t)(seq >> 32); }

/* Neither wraps: an epoch that has come so far is not resumed. */
static inline uint64_t seq_after(uint64_t seq) { return (uint32_t)seq == UINT32_MAX ? seq : seq + 1; }
static inline uint64_t seq_after_opening(uint64_t first) {
    return seq_is_counted(first) || seq_epoch(first) == UINT32_MAX ? seq_after(first)
                                                                   : first + ((uint64_t)1 << 32);
}

/* ---- Recovery -------------------------------------------------------------------------------- */

typedef struct flash_findings {
    bool salvage;    /* given: go on past damage */
    bool damaged;    /* it did so */
    bool silent;     /* more than a page in a row could not be read */
    bool any_header; /* some sector is ours */
    bool committed;  /* the generation has a commit */
    bool at_rest;    /* and can be appended to, at flash->log.end */
} flash_findings;

/* Index flash->log up to its last commit, if it has one. */
tines_flash_status tines_flash_replay(tines_flash *flash, flash_findings *found);

/* Make flash->log the claim of a device that holds no generation, if it is ours or blank. */
tines_flash_status tines_flash_claim(tines_flash *flash, bool salvage);

/* Find the newest generation with a commit, and index it. Writes only to claim a blank device. */
tines_flash_status tines_flash_recover(tines_flash *flash, uint32_t random, flash_findings *found);

/* ---- Room, commits and rewrites -------------------------------------------------------------- */

uint32_t tines_flash_capacity(const tines_flash *flash);

/* The largest entry that can be appended to a store that is full. */
uint32_t tines_flash_reserve(const tines_flash *flash);

/* Get ready to append `size` bytes, if that takes no rewrite; or if need be, with one. */
bool tines_flash_ready(tines_flash *flash, uint32_t size);
bool tines_flash_make_ready(tines_flash *flash, uint32_t size);

/* Make all changes durable: in the present generation, which must be ready, or as a new one. */
bool tines_flash_commit(tines_flash *flash);
bool tines_flash_rewrite(tines_flash *flash);

#endif
