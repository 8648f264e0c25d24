/* The layout of tines_node, visible only so that you can declare one. None of it is API.
 * Field names are those of docs/protocol.md. Times are on the store's clock. */
#ifndef TINES_H
#error "include tines.h instead"
#endif

typedef struct tines_id_list {
    uint32_t count;
    tines_id ids[TINES_MAX_TABLE];
} tines_id_list;

typedef struct tines_entry {
    tines_id id;
    uint64_t due;
    uint32_t tries;
    uint8_t index;
} tines_entry;

typedef struct tines_outbox {
    uint32_t count;
    tines_entry entries[TINES_MAX_OUTBOX];
} tines_outbox;

/* A place in the order (born, seq, id). `born` needs 65 bits, so it is kept as a difference. */
typedef struct tines_rank {
    uint64_t stored_at, age_ms, seq;
    tines_id id;
} tines_rank;

typedef struct tines_partial {
    tines_id id;
    uint64_t last;
    uint64_t head_at; /* when fragment 0 came */
    uint16_t sizes[TINES_MAX_FRAGMENTS]; /* 0 for a piece that has not come */
    uint8_t count;                       /* 0 when the slot is free */
    uint8_t data[TINES_MAX_OBSERVATION]; /* the pieces so far, joined in index order */
} tines_partial;

typedef struct tines_contact {
    tines_addr addr;
    uint64_t number; /* counts openings from 1; 0 when the slot is free */
    uint64_t opened, turn_end, summary_at, sweep_at;
    int64_t heard;
    uint64_t direct, relay;
    tines_rank fact_cursor;
    tines_id peer;
    bool identified, has_fact_cursor;
    bool no_candidate; /* the last scan found no mail after the cursors, and none has come since */
    uint8_t lane;
    tines_id_list mail_acks, fact_acks, given, queue;
    tines_outbox mail_out, fact_out;
    tines_partial partials[TINES_MAX_REASSEMBLIES];
} tines_contact;

/* An observation taken in by this poll, whose fate waits for the flush. */
typedef struct tines_arrival {
    tines_id id, peer;
    uint64_t contact_number;
    bool is_new;
} tines_arrival;

typedef struct tines_addr_time {
    tines_addr addr;
    uint64_t ms;
} tines_addr_time;

struct tines_node {
    tines_config config;
    tines_store store;
    tines_transport transport;
    uint64_t now, clock_shift;
    uint64_t next_seq, openings;
    uint64_t last_serial, durable_serial;
    uint64_t purge_at; /* nothing expires before this */
    uint32_t salt;
    bool clock_started;
    bool changed;     /* the store, since the last attempt to flush */
    bool read_failed; /* in this call, so what it has seen of the store is not to be acted on */
    uint32_t contact_count, waiting_count, report_count, arrival_count, event_count, first_event;
    tines_contact *rotation[TINES_MAX_PEERS];
    tines_addr_time waiting[TINES_MAX_TABLE]; /* with their silence */
    tines_addr_time reports[TINES_MAX_PEERS]; /* with the time of the report */
    tines_arrival arrivals[TINES_MAX_INTAKE];
    tines_event events[TINES_MAX_EVENTS];
    uint8_t frame[TINES_MAX_FRAME]; /* the frame being built, or the body being read or written */
    tines_contact contacts[TINES_MAX_PEERS];
};
