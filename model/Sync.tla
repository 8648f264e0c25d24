-------------------------------- MODULE Sync --------------------------------
(* The optional frames of docs/sync.md, on top of Gossip.                  *)
(*                                                                         *)
(* Faults strike for any length of time; then the links heal, and the      *)
(* nodes take turns as the scheduler does. So the liveness claims say that *)
(* no state that faults can reach is a trap.                               *)
(*                                                                         *)
(* A round is what the asker has yet to find out. It may ask in any order, *)
(* and about anything, so walks, leaps and probes are all cases of it.     *)
EXTENDS Gossip

CONSTANT Setups  \* records [speaks: SUBSET Node, room: [Node -> Nat], measured: BOOLEAN]

VARIABLES
    setup,   \* at first one of Setups
    mode,    \* mode[n][p]: what n sends p in place of a summary, "hello", "bloom" or "sync"
    unsure,  \* unsure[n][p]: the facts that p may lack, in the lots into which probes have cut them
    nonce,   \* nonce[n][p]: n's own
    served,  \* served[n][p]: the nonce of p's for which n last started a round, or -1 if one is wanted
    turns    \* {} until the links heal; then the turns left in this rotation

roundVars == <<mode, unsure, nonce, served>>
SyncView == <<vars, setup, roundVars, turns>>

Youngest(count, ids) == IF count >= Cardinality(ids) THEN ids ELSE {x \in ids : Cardinality(ids \ (0..x)) < count}

Digest(n, p) ==
    [kind |-> "digest", from |-> n, to |-> p, ids |-> Summarised(n), nonce |-> nonce[n][p], room |-> setup.room[n]]

Optional(f) == f.kind \in {"digest", "probe", "offer", "pack", "answer"}
Heard(f) == f.to \in setup.speaks /\ mode' = [mode EXCEPT ![f.to][f.from] = "sync"]

-----------------------------------------------------------------------------
(* Finding out who speaks sync. *)

(* On a measured path a contact opens with a Digest, unless it has had to wait for its turn. *)
Greetings(n, p) ==
    {Frame("hello", n, p, {})}
        \cup IF (setup.measured /\ mode[n][p] = "hello") \/ Bug = "digest_unasked" THEN {Digest(n, p)} ELSE {}

Hello(n, p) ==
    /\ n \in setup.speaks
    /\ mode[n][p] = "hello" \/ (mode[n][p] = "bloom" /\ Bug # "never_hello_again")
    /\ \E f \in Greetings(n, p) : Emit({f})
    /\ UNCHANGED <<held, queue, trims, roundVars>>

Beacon(n, p, hidden) ==
    /\ \/ mode[n][p] = "bloom" /\ Summarise(n, p, hidden)
       \/ mode[n][p] = "sync" /\ Emit({Digest(n, p)}) /\ UNCHANGED <<held, queue, trims>>
    /\ UNCHANGED roundVars

(* A node without sync passes over a hello, and over such a Digest. *)
HearHello(f) ==
    /\ f.kind = "hello" \/ (f.kind = "digest" /\ f.to \notin setup.speaks)
    /\ Bug # "unhandled_hello"
    /\ Emit(IF f.to \in setup.speaks THEN {Digest(f.to, f.from)} ELSE {})
    /\ UNCHANGED <<held, queue, trims, roundVars>>

SetRound(n, p, facts, theirNonce) ==
    /\ unsure' = [unsure EXCEPT ![n][p] = {facts} \ {{}}]
    /\ served' = [served EXCEPT ![n][p] = theirNonce]

EndRound(n, p) == SetRound(n, p, {}, -1)

FallBack(n, p) == mode' = [mode EXCEPT ![n][p] = "bloom"] /\ EndRound(n, p) /\ UNCHANGED nonce

(* A peer that has lately spoken sync is believed over its summary. *)
HearSummary(f) ==
    IF mode[f.to][f.from] = "sync"
    THEN f.kind = "summary" /\ Emit({}) /\ UNCHANGED <<held, queue, trims, roundVars>>
    ELSE Compare(f) /\ FallBack(f.to, f.from)

-----------------------------------------------------------------------------
(* When a round starts, given the peer's Digest f. *)

InStep(f) == f.ids = Facts(f.to)
Owed(f) == IF Bug = "ignore_room" THEN Facts(f.to) ELSE Youngest(f.room, Facts(f.to))

Unserved(f) == served[f.to][f.from] = -1 \/ (served[f.to][f.from] # f.nonce /\ Bug # "ignore_nonce")

(* Whether a node with this room and these facts may rightly go on lacking some of the others. *)
Selective(room, ids, others) == room <= Cardinality(ids) \/ room < Cardinality(others)

(* Nothing should be missing after a round, but Digests that differ for no reason say otherwise. *)
Suspect(f) ==
    \/ Bug = "ignore_room"
    \/ /\ Bug # "one_round"
       /\ \/ f.room = setup.room[f.to]
          \/ ~Selective(f.room, f.ids, Facts(f.to)) /\ ~Selective(setup.room[f.to], Facts(f.to), f.ids)

Due(f) == ~InStep(f) /\ (Unserved(f) \/ Suspect(f))

(* The asker may "wait", or "ask". It may "pack" at once where it can tell *)
(* from the Digest alone what the peer lacks: if that has no facts, or, on *)
(* a radio, from the XOR. One in step needs no round, and they "agree".    *)
HearDigest(f, way) ==
    LET n == f.to
        p == f.from
    IN  /\ f.kind = "digest" /\ Heard(f)
        /\ CASE way = "wait" -> UNCHANGED <<unsure, served>>
             [] way = "ask" -> Due(f) /\ SetRound(n, p, Owed(f), f.nonce)
             [] way = "pack" -> Due(f) /\ SetRound(n, p, {}, f.nonce)
             [] way = "agree" -> InStep(f) /\ SetRound(n, p, {}, f.nonce)
        /\ queue' = IF way = "pack" THEN [queue EXCEPT ![n][p] = @ \cup (Facts(n) \ f.ids)] ELSE queue
        /\ Emit({}) /\ UNCHANGED <<held, trims, nonce>>

-----------------------------------------------------------------------------
(* Requests. Each stands for its own token, which tells the asker under which nonce it asked. *)

Request(kind, n, p, ids, parts) ==
    /\ mode[n][p] = "sync"
    /\ Emit({[kind |-> kind, from |-> n, to |-> p, ids |-> ids, parts |-> parts, nonce |-> served[n][p]]})
    /\ UNCHANGED <<held, trims, mode, nonce, served>>

Offer(n, p, ids) == Request("offer", n, p, ids, {}) /\ UNCHANGED <<queue, unsure>>

(* The prints stand here as the very facts that they cover. *)
Probe(n, p, parts) == Request("probe", n, p, Facts(n) \cap UNION parts, parts) /\ UNCHANGED <<queue, unsure>>

Without(lots, ids) == {lot \ ids : lot \in lots} \ {{}}

(* If it goes unanswered, its facts are offered. Those in `twice` may go   *)
(* again: a Push of them awaits its ack, or an empty peer is being filled. *)
Pack(n, p, ids, twice) ==
    /\ ids \subseteq queue[n][p] /\ Request("pack", n, p, ids, {})
    /\ queue' = [queue EXCEPT ![n][p] = @ \ (ids \ twice)]
    /\ unsure' = [unsure EXCEPT ![n][p] = Without(@, ids) \cup {ids}]

Differing(f) == UNION {part \in f.parts : part \cap f.ids # part \cap Facts(f.to)}

(* Prints that should differ may be equal, and the next round mends that.  *)
(* No next round is due while one side keeps less, so there the claims     *)
(* hold only if they do not collide: a chance of 2^-32 for each part.      *)
MayCollide(f) == f.kind = "probe" /\ ~Fault("resize") /\ \A n \in Node : setup.room[n] > Cardinality(Fact)

(* A node that refuses some of a Pack has no room from then on. *)
Answer(f, collide, refused) ==
    LET marked == CASE f.kind = "probe" -> IF collide THEN {} ELSE Differing(f)
                    [] f.kind = "offer" -> f.ids \ held[f.to]
                    [] f.kind = "pack" -> refused
    IN  /\ f.kind \in {"probe", "offer", "pack"} /\ (collide => MayCollide(f)) /\ Heard(f)
        /\ IF f.kind = "pack" THEN Learn(f.to, f.from, f.ids \ refused) ELSE UNCHANGED <<held, queue>>
        /\ setup' = IF refused = {} THEN setup ELSE [setup EXCEPT !.room[f.to] = 0]
        /\ Emit({[kind |-> "answer", from |-> f.to, to |-> f.from, ids |-> marked, request |-> f]})
        /\ UNCHANGED <<trims, unsure, nonce, served>>

(* What the peer lacks is to be packed, and so is a Pack whose answer may  *)
(* be from before it started again. A Probe narrows the lots down.         *)
HearAnswer(f, doubted) ==
    LET n == f.to
        p == f.from
        r == f.request
        lots == unsure[n][p]
        lacking == IF r.kind = "probe" THEN {} ELSE IF doubted THEN r.ids ELSE f.ids
        differing == {part \in r.parts : part \subseteq f.ids}
        left == IF r.kind = "probe"
                THEN Without(lots, UNION r.parts) \cup ({lot \cap part : lot \in lots, part \in differing} \ {{}})
                ELSE Without(lots, r.ids)
    IN  /\ f.kind = "answer" /\ Heard(f)
        /\ unsure' = IF r.nonce = served[n][p] THEN [unsure EXCEPT ![n][p] = left] ELSE unsure
        /\ queue' = [queue EXCEPT ![n][p] = @ \cup (lacking \cap held[n])]
        /\ Emit({}) /\ UNCHANGED <<held, trims, nonce, served>>

Surplus(n) == IF setup.room[n] = 0 THEN {} ELSE Facts(n) \ Youngest(setup.room[n], Facts(n))

MakeRoom(n) == Surplus(n) # {} /\ Drop(n, Surplus(n)) /\ UNCHANGED <<trims, roundVars>>

-----------------------------------------------------------------------------
(* Faults. `fresh` has a nonce for each of n's contacts. *)

Abandon(n, p) == EndRound(n, p) /\ UNCHANGED <<vars, mode, nonce>>

SetNonces(n, fresh, mustChange) ==
    /\ mustChange => \A p \in DOMAIN fresh : fresh[p] # nonce[n][p]
    /\ nonce' = [nonce EXCEPT ![n] = fresh @@ @]

FirstMode(n) == IF n \in setup.speaks THEN "hello" ELSE "bloom"

(* The contact starts afresh for n alone. *)
Restart(n, p, fresh) ==
    /\ SetNonces(n, p :> fresh, TRUE) /\ mode' = [mode EXCEPT ![n][p] = FirstMode(n)] /\ EndRound(n, p)
    /\ GiveUp(n, p, queue[n][p])

(* It wants these facts back. *)
Lose(n, ids, fresh) == Trim(n, ids) /\ SetNonces(n, fresh, TRUE) /\ UNCHANGED <<mode, unsure, served>>

Resize(n, room, fresh) ==
    /\ setup' = [setup EXCEPT !.room[n] = room]
    /\ SetNonces(n, fresh, room > setup.room[n] /\ Bug # "grow_in_silence")
    /\ UNCHANGED <<vars, mode, unsure, served>>

-----------------------------------------------------------------------------
(* What TLC searches. Here a span has two parts, and a node's nonce changes at most once. *)

Halves(span) == LET upper == Youngest(Cardinality(span) \div 2, span) IN {upper, span \ upper}
Renewed(n) == [p \in Peers(n) |-> 1]

Busy(n, p) == unsure[n][p] # {} \/ queue[n][p] # {}

(* Once the links heal, a node puts off no round, and starts none over another. *)
Ways(f) ==
    IF turns = {} THEN {"wait", "ask", "pack", "agree"}
    ELSE IF InStep(f) THEN {"agree"}
    ELSE IF Due(f) /\ ~Busy(f.to, f.from) THEN {"ask", "pack"}
    ELSE {"wait"}

(* It works a lot at a time, unless it strays: then it asks about any facts, packs any that are due, and doubts. *)
Strays == turns = {} /\ Fault("stray")
Questions(n, p) == (unsure[n][p] \cup IF Strays THEN SUBSET Facts(n) ELSE {}) \ {{}}
Loads(n, p) == (IF Strays THEN SUBSET queue[n][p] ELSE {queue[n][p]}) \ {{}}

(* Only b refuses, and only if it can yet say that it has room again. *)
Refusals(f) ==
    IF turns = {} /\ Fault("resize") /\ f.kind = "pack" /\ f.to = "b" /\ nonce[f.to][f.from] = 0
    THEN {{}, f.ids \ held[f.to]} ELSE {{}}

Handle(f) ==
    \/ \E collide \in {FALSE, turns = {}}, refused \in Refusals(f) :
        Answer(f, collide, refused) /\ Log(<<"Answer", f, collide>>)
    \/ /\ UNCHANGED setup
       /\ \/ HearHello(f) /\ Log(<<"HearHello", f>>)
          \/ f.kind = "digest" /\ \E way \in Ways(f) : HearDigest(f, way) /\ Log(<<"HearDigest", f, way>>)
          \/ \E doubted \in {FALSE, Strays} : HearAnswer(f, doubted) /\ Log(<<"HearAnswer", f>>)
          \/ HearSummary(f) /\ Log(<<"Compare", f>>)
          \/ Take(f) /\ UNCHANGED roundVars /\ Log(<<"Take", f>>)
          \/ HearAck(f) /\ UNCHANGED roundVars /\ Log(<<"HearAck", f>>)

(* <<n, p, lane>>. The lanes are a beacon with each salt, 0 for a hello and -1 for data. *)
Rotation == {turn \in Node \X Node \X (Fact \cup {0, -1}) : turn[2] \in Peers(turn[1])}

Say(n, p, lane) ==
    CASE lane = 0 -> Hello(n, p) /\ Log(<<"Hello", n, p>>)
      [] lane = -1 ->
            \/ \E ids \in Questions(n, p) :
                \/ Offer(n, p, ids) /\ Log(<<"Ask", n, p, "an offer", ids>>)
                \/ Cardinality(ids) > 1 /\ Probe(n, p, Halves(ids)) /\ Log(<<"Ask", n, p, "a probe", ids>>)
            \/ \E ids \in Loads(n, p) : \E twice \in {{}, IF Strays THEN ids ELSE {}} :
                Pack(n, p, ids, twice) /\ Log(<<"Ask", n, p, "a pack", ids>>)
            \/ \E x \in Fact : Push(n, p, x) /\ UNCHANGED roundVars /\ Log(<<"Push", n, p, x>>)
      [] OTHER -> Beacon(n, p, Hidden(n, lane)) /\ Log(<<"Beacon", n, p, mode[n][p]>>)

Tidy == \E n \in Node : MakeRoom(n) /\ Log(<<"MakeRoom", n>>)

Storm ==
    \/ \E f \in net : Handle(f)
    \/ Fault("resize") /\ \E room \in {1, 9} \ {setup.room["b"]} :
        LET fresh == IF room > setup.room["b"] /\ Bug # "grow_in_silence" THEN Renewed("b") ELSE nonce["b"]
        IN  Resize("b", room, fresh) /\ Log(<<"Resize", "b", room>>)
    \/ /\ UNCHANGED setup
       /\ \/ \E turn \in Rotation : Say(turn[1], turn[2], turn[3])
          \/ Tidy
          \/ \E n \in Node : \E p \in Peers(n) :
              \/ mode[n][p] # "bloom" /\ FallBack(n, p) /\ UNCHANGED vars /\ Log(<<"FallBack", n, p>>)
              \/ served[n][p] # -1 /\ Abandon(n, p) /\ Log(<<"Abandon", n, p>>)
              \/ Fault("part") /\ Restart(n, p, 1) /\ Log(<<"Restart", n, p>>)
          \/ \E n \in Node, x \in Fact :
              \/ MayTrim(n, x) /\ Lose(n, {x}, Renewed(n)) /\ Log(<<"TrimFact", n, x>>)
              \/ x \in Unwritten /\ Write(n, {x}) /\ UNCHANGED roundVars /\ Log(<<"WriteFact", n, x>>)

Calm ==
    LET turn == CHOOSE t \in turns : TRUE
    IN  IF net # {} THEN \E f \in net : Handle(f) /\ f \notin net' /\ UNCHANGED turns
        ELSE IF ENABLED Tidy THEN Tidy /\ UNCHANGED <<setup, turns>>
        ELSE /\ turns' = (IF turns = {turn} THEN Rotation ELSE turns \ {turn}) /\ UNCHANGED setup
             /\ IF ENABLED Say(turn[1], turn[2], turn[3]) THEN Say(turn[1], turn[2], turn[3])
                ELSE UNCHANGED <<vars, roundVars>> /\ Log(<<"Pass">>)

(* A refusal is over by then. *)
Heal ==
    /\ \A n \in Node : setup.room[n] > 0
    /\ turns' = Rotation /\ net' = {} /\ UNCHANGED <<held, queue, trims, setup, roundVars>> /\ Log(<<"Heal">>)

Each(value) == [n \in Node |-> [p \in Node |-> value]]

StartsAs(chosen) ==
    /\ Init /\ setup = chosen /\ turns = {}
    /\ mode = [n \in Node |-> [p \in Node |-> FirstMode(n)]]
    /\ unsure = Each({}) /\ nonce = Each(0) /\ served = Each(-1)

SyncInit == \E chosen \in Setups : StartsAs(chosen)

SyncNext == IF turns = {} THEN (Storm /\ UNCHANGED turns) \/ Heal ELSE Calm

(* The links do heal, and calm steps go on. NeverStuck shows that they can. *)
SyncSpec == SyncInit /\ [][SyncNext]_<<SyncView, last>> /\ []<><<turns # {}>>_SyncView

-----------------------------------------------------------------------------
PlainHearsOnlyPlain == \A f \in net : Optional(f) => f.to \in setup.speaks \/ (setup.measured /\ f.kind = "digest")

KeepsWhatItCan(n) == Facts(n) = Youngest(setup.room[n], UNION {Facts(p) : p \in Node})
EachKeepsWhatItCan == <>[](\A n \in Node : KeepsWhatItCan(n))

(* Only beacons are left, also when one side keeps less. *)
Quiet == \A f \in net : f.kind \in {"hello", "summary", "digest"}
GoesQuiet == <>[]Quiet

NeverStuck == turns # {} => ENABLED Calm

(* Must be false, or no run heals. *)
NoCalmRun == []<>(turns = {})
=============================================================================
