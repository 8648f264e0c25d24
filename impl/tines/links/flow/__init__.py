"""Frames over one path, as fast as it takes them and no faster. It has no I/O, clock, randomness or keys.

Packets are numbered and acked. From the acks come the round trip, the loss, the rate and the packet size, and
those decide what is sent and when. `Flow` is the facade, and docs/flow.md has the format and the rules.

    bundle       the bytes of a packet
    frames       frames cut into pieces, and joined again
    acks         which packets have come, and when to say so
    recovery     which packets are on their way, have arrived or are lost
    round_trip   how long a reply takes
    peer_clock   which way a queue is
    delivery     how fast the path has been delivering
    queueing     whether packets wait on the way out
    loss         what share of them is lost
    control      how fast to send, and how much to have in flight
    pacer        when the next may go
    crowd        what the flows of one link know of each other
    packet_size  how large a packet gets through
"""
