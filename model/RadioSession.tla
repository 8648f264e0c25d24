---------------------------- MODULE RadioSession ----------------------------
(* How sessions begin and end, by the rules under "Greetings" in           *)
(* docs/radio-format.md.                                                   *)
(*                                                                         *)
(* One packet is on the air at a time, and all in range hear it in the     *)
(* same step. A fault keeps it from some of them, or puts it on a tape, to *)
(* be played at any later time. A session's keys are its two ephemeral     *)
(* keys, and a new key is one that nobody remembers. Each end of a session *)
(* has one frame to send: RadioStream.tla has the rest.                    *)
EXTENDS Integers, FiniteSets, Journal

CONSTANTS
    Links,   \* the pairs in range of each other, each with the lower instance first
    Leaves,
    Faults,  \* which of "loss", "replay", "restart", "quit" and "haste" can happen
    Budget,  \* how many of them do
    Bug

VARIABLES
    station,  \* what each node has in memory
    tape,
    spent,
    handed,   \* no node reads this: <<keys, node>> for each frame handed over, while its keys are remembered
    wrong     \* nor this: how a frame was wrongly handed over

vars == <<station, tape, spent, handed, wrong>>
View == vars

Node == UNION {{pair[1], pair[2]} : pair \in Links}
InRange(n) == {p \in Node : <<n, p>> \in Links \/ <<p, n>> \in Links}
Instance(n) == <<n, station[n].life>>

Started(life) == [
    life |-> life,
    opens |-> {},     \* [peer, e]
    accepts |-> {},   \* [peer, keys, due]
    sessions |-> {},  \* [peer, keys, asks, due]; the initiator asks until it has a reply
    newest |-> [p \in Node |-> 0]]  \* not read: the latest life of p from which it has had a frame

(* An Open has only the first of `keys`. A Hello has none, and its `to` is Alone or <<>>. *)
(* A Record shows neither `from` nor `to` to its hearer. *)
Packet(kind, n, to, keys) == [kind |-> kind, from |-> Instance(n), to |-> to, keys |-> keys]

Alone == <<"alone", 0>>
IsAlone(n) == n \notin Leaves /\ \A t \in station[n].sessions : t.peer[1] \in Leaves

Remembered(stations, packets) ==
    {p.keys : p \in packets} \cup
    UNION {{<<o.e>> : o \in stations[n].opens} \cup {s.keys : s \in stations[n].accepts}
           \cup {s.keys : s \in stations[n].sessions} : n \in Node}

Fresh(n) ==
    LET used == UNION {{keys[i] : i \in DOMAIN keys} : keys \in Remembered(station, tape)}
    IN <<n, CHOOSE k \in 1..99 : <<n, k>> \notin used>>

-----------------------------------------------------------------------------
(* What node n, in the state s, makes of the packet p. *)

With(items, instance) == {it \in items : it.peer = instance}

(* Rules 4 and 5. *)
GoLive(n, s, peer, keys, asks) ==
    LET Stays(a) ==
            IF a.keys = keys THEN Bug = "keep_own_handshake"
            ELSE IF a.peer[1] = peer[1] THEN Bug = "keep_other_handshakes"
            ELSE n \notin Leaves \/ Bug = "leaf_keeps_handshakes"
    IN [s EXCEPT
        !.opens = @ \ With(@, peer),
        !.accepts = {a \in @ : Stays(a)},
        !.sessions = {t \in @ : t.peer[1] # peer[1]} \cup {[peer |-> peer, keys |-> keys, asks |-> asks, due |-> ~asks]}]

(* Rule 2. *)
OnHello(n, s, p) ==
    IF \/ n \in Leaves \/ With(s.opens, p.from) # {}
       \/ With(s.sessions, p.from) # {} /\ p.to # Alone /\ (p.from[1] \notin Leaves \/ Bug = "ignore_leaf_in_session")
    THEN s ELSE [s EXCEPT !.opens = @ \cup {[peer |-> p.from, e |-> Fresh(n)]}]

(* Rule 3. *)
OnOpen(n, s, p) ==
    LET same == {a \in With(s.accepts, p.from) : a.keys[1] = p.keys[1]}
        keys == IF same = {} THEN <<p.keys[1], Fresh(n)>> ELSE (CHOOSE a \in same : TRUE).keys
    IN IF \/ p.to # Instance(n) \/ (n \in Leaves /\ s.sessions # {})
          \/ With(s.opens, p.from) # {} /\ (<<n, p.from[1]>> \in Links \/ Bug = "neither_gives_way")
       THEN s
       ELSE [s EXCEPT
           !.opens = @ \ With(@, p.from),
           !.accepts = (@ \ With(@, p.from)) \cup {[peer |-> p.from, keys |-> keys, due |-> TRUE]}]

OnAccept(n, s, p) ==
    IF p.to # Instance(n)
    THEN IF p.from[1] \in Leaves THEN [s EXCEPT !.opens = @ \ With(@, p.from)] ELSE s
    ELSE IF [peer |-> p.from, e |-> p.keys[1]] \in s.opens THEN GoLive(n, s, p.from, p.keys, TRUE) ELSE s

(* Each direction has a key of its own, so nothing opens at its sender. *)
Opening(n, items, p) == {it \in items : it.keys = p.keys /\ p.from[1] # n}

OnRecord(n, s, p) ==
    IF Opening(n, s.sessions, p) # {}
    THEN [s EXCEPT !.sessions = {IF t.keys = p.keys THEN [t EXCEPT !.asks = FALSE, !.due = ~t.asks /\ p.keys[1][1] # n]
                                 ELSE t : t \in @}]
    ELSE IF Opening(n, s.accepts, p) # {} THEN GoLive(n, s, p.from, p.keys, FALSE) ELSE s

(* The first Record that opens in a session hands over its frame. *)
Hands(n, p) ==
    /\ p.kind = "Record"
    /\ IF Opening(n, station[n].sessions, p) # {} THEN \E t \in Opening(n, station[n].sessions, p) : t.asks
       ELSE Opening(n, station[n].accepts, p) # {}

After(n, p) ==
    LET s == IF Hands(n, p) THEN [station[n] EXCEPT !.newest[p.from[1]] = p.from[2]] ELSE station[n]
    IN CASE p.kind = "Hello" -> OnHello(n, s, p)
         [] p.kind = "Open" -> OnOpen(n, s, p)
         [] p.kind = "Accept" -> OnAccept(n, s, p)
         [] p.kind = "Record" -> OnRecord(n, s, p)

-----------------------------------------------------------------------------
Keep(history) == handed' = {h \in history : h[1] \in Remembered(station', tape')}

(* `rest` is the state of those who do not hear it. *)
Deliver(p, hearers, rest) ==
    LET takers == {n \in hearers : Hands(n, p)} IN
    /\ station' = [n \in Node |-> IF n \in hearers THEN After(n, p) ELSE rest[n]]
    /\ Keep(handed \cup {<<p.keys, n>> : n \in takers})
    /\ wrong' = IF \E n \in takers : <<p.keys, n>> \in handed THEN "twice"
                ELSE IF \E n \in takers : p.to # Instance(n) THEN "astray"
                ELSE IF \E n \in takers : p.from[2] < station[n].newest[p.from[1]] THEN "old life"
                ELSE wrong

Spend(fault) == fault \in Faults /\ spent < Budget /\ spent' = spent + 1

(* n sends p, and is then in the state s. *)
Send(n, p, s, faulty) ==
    LET rest == [station EXCEPT ![n] = s] IN
    IF ~faulty THEN UNCHANGED <<tape, spent>> /\ Deliver(p, InRange(n), rest) /\ Log(<<"Transmit", n, p.kind>>)
    ELSE \E hearers \in SUBSET InRange(n) :
        \/ /\ Spend("loss") /\ hearers # InRange(n) /\ UNCHANGED tape /\ Deliver(p, hearers, rest)
           /\ Log(<<"TransmitToSome", n, p.kind, hearers>>)
        \/ /\ Spend("replay") /\ tape' = tape \cup {p} /\ Deliver(p, hearers, rest)
           /\ Log(<<"TransmitToTape", n, p.kind, hearers>>)

(* Replies go at once. So a repeat waits for them, and a Hello for all else, unless it is in haste. *)
ReplyIsDue == \E n \in Node : (\E a \in station[n].accepts : a.due) \/ (\E t \in station[n].sessions : t.due)
Calm == ~ReplyIsDue /\ \A n \in Node : station[n].opens = {} /\ \A t \in station[n].sessions : ~t.asks

(* A node that is alone need not say so. *)
Hellos(n) == {Packet("Hello", n, to, <<>>) : to \in {<<>>} \cup IF IsAlone(n) THEN {Alone} ELSE {}}

SendHello(n, faulty) == \E hello \in Hellos(n) :
    /\ n \in Leaves => station[n].sessions = {}
    /\ IF Calm THEN Send(n, hello, station[n], faulty)
       ELSE faulty /\ Spend("haste") /\ UNCHANGED tape /\ Deliver(hello, InRange(n), station) /\ Log(<<"Interrupt", n>>)

SendOpen(n, faulty) == \E o \in station[n].opens :
    ~ReplyIsDue /\ Send(n, Packet("Open", n, o.peer, <<o.e>>), station[n], faulty)

Sent(items, it) == (items \ {it}) \cup {[it EXCEPT !.due = FALSE]}

SendAccept(n, faulty) == \E a \in station[n].accepts :
    a.due /\ Send(n, Packet("Accept", n, a.peer, a.keys), [station[n] EXCEPT !.accepts = Sent(@, a)], faulty)

SendRecord(n, faulty) == \E t \in station[n].sessions :
    (t.due \/ (t.asks /\ ~ReplyIsDue)) /\ Send(n, Packet("Record", n, t.peer, t.keys), [station[n] EXCEPT !.sessions = Sent(@, t)], faulty)

Play(p) == tape' = tape \ {p} /\ UNCHANGED spent /\ Deliver(p, InRange(p.from[1]), station)

Become(n, s) == station' = [station EXCEPT ![n] = s] /\ UNCHANGED <<tape, wrong>> /\ Keep(handed)

(* Tries that can get no reply run out. A robot has none to make in a settled session with a leaf. *)
GiveUp(n) ==
    /\ UNCHANGED spent
    /\ \/ \E o \in station[n].opens :
            /\ o.peer # Instance(o.peer[1]) \/ (o.peer[1] \in Leaves /\ station[o.peer[1]].sessions # {})
            /\ Become(n, [station[n] EXCEPT !.opens = @ \ {o}])
       \/ \E t \in station[n].sessions :
            /\ t.asks \/ t.peer[1] \notin Leaves
            /\ \A u \in station[t.peer[1]].sessions : u.keys # t.keys
            /\ \A a \in station[t.peer[1]].accepts : a.keys # t.keys
            /\ Become(n, [station[n] EXCEPT !.sessions = @ \ {t}])
    /\ Log(<<"RunOutOfTries", n>>)

(* Ten losses in a row, or a Bye that is lost. *)
Quit(n) == Spend("quit") /\ \E t \in station[n].sessions : Become(n, [station[n] EXCEPT !.sessions = @ \ {t}])

Restart(n) ==
    /\ Spend("restart")
    /\ Become(n, [Started(station[n].life + 1) EXCEPT !.accepts = IF Bug = "keys_outlive_restart" THEN station[n].accepts ELSE {}])

Init ==
    /\ station = [n \in Node |-> Started(0)] /\ tape = {} /\ spent = 0 /\ handed = {} /\ wrong = ""
    /\ last = <<"Init">>

Transmit(n, faulty) == SendHello(n, faulty) \/ SendOpen(n, faulty) \/ SendAccept(n, faulty) \/ SendRecord(n, faulty)

Honest == \E n \in Node : Transmit(n, FALSE) \/ GiveUp(n)

Next ==
    \/ Honest
    \/ spent < Budget /\ \E n \in Node :
        \/ Transmit(n, TRUE)
        \/ Quit(n) /\ Log(<<"EndSession", n>>)
        \/ Restart(n) /\ Log(<<"NewInstance", n>>)
    \/ \E p \in tape : Play(p) /\ Log(<<"PlayTape", p.from[1], p.kind>>)

Spec == Init /\ [][Next]_<<vars, last>>

LiveSpec == Spec /\ WF_vars(Honest)

-----------------------------------------------------------------------------
HandedOverOnce == wrong # "twice"

(* At the node that it was for, in the life that it was for, and never after a frame of its sender's next life. *)
NeverAcrossRestart == wrong \notin {"astray", "old life"}

LeafHasOnePeer == \A n \in Leaves : Cardinality(station[n].sessions) <= 1

Share(n, p) == \E t \in station[n].sessions, u \in station[p].sessions : t.keys = u.keys /\ ~t.asks /\ ~u.asks

SessionsSettle == <>[](\A n \in Node :
    IF n \in Leaves THEN \E p \in InRange(n) : Share(n, p) ELSE \A p \in InRange(n) \ Leaves : Share(n, p))

(* False, so that SessionsSettle is not true for want of a fair run. *)
NoFairSession == <>[](\A n \in Node : station[n].sessions = {})
=============================================================================
