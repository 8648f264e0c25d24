------------------------------- MODULE Files -------------------------------
(* One file and the custody of its manifest, under the five rules of       *)
(* docs/blocks.md. Block 0 is the parent of the others. Blocks.tla shows   *)
(* how a block crosses a link, so here that is one step, and the manifest  *)
(* that travels beside the blocks is wherever they are.                    *)
(*                                                                         *)
(* A frame stays on the wire until its contact ends, and may be heard at   *)
(* any time. So a `whole` may be heard long after it has ceased to be true. *)
EXTENDS Integers, Journal

CONSTANTS
    Node, Sender, Recipient,
    Old,     \* those that know no files, and take all mail as custody
    Hops,    \* <<n, p>>: n may offer the file to p
    Block,
    Share,   \* the blocks that each node's contacts are long enough for
    Faults,  \* of "part", "crash", "evict", "receipt", "done" and "linger"
    Bug

VARIABLES
    mail, saved,     \* the state of each manifest, and that on disk. COVERED is closed by a slip.
    blocks, synced,  \* the blocks that each has, and those that are flushed
    giver,           \* who gave it custody in this contact, and so may be acked
    wire,            \* <<kind, from, to>>
    receipt,         \* whether one has been written
    arrivals,        \* how often the manifest has been flushed into the inbox
    calm             \* the faults have stopped

vars == <<mail, saved, blocks, synced, giver, wire, receipt, arrivals, calm>>
View == vars

Stored == {"CARRIED", "RELEASED", "SPARE", "INBOX"}
Flushed(n) == mail[n] = saved[n]
Whole(n) == IF Bug = "whole_before_flush" THEN blocks[n] = Block ELSE synced[n] = Block
Arrived == arrivals > 0

Set(n, state) == mail' = [mail EXCEPT ![n] = state]
OnlyMail == UNCHANGED <<saved, blocks, synced, wire, receipt, arrivals, calm>>
OnlyBlocks == UNCHANGED <<mail, saved, giver, wire, receipt, arrivals, calm>>
Become(n, state) == Set(n, state) /\ UNCHANGED giver /\ OnlyMail

-----------------------------------------------------------------------------
(* What nodes say. *)

Say(kind, n, p) ==
    /\ <<kind, n, p>> \notin wire /\ wire' = wire \cup {<<kind, n, p>>}
    /\ UNCHANGED <<mail, saved, blocks, synced, giver, receipt, arrivals, calm>>

(* Rule 4, for the recipient. *)
SayWhole(p, n) ==
    /\ p \notin Old /\ Say("whole", p, n)
    /\ IF p = Recipient /\ Bug # "whole_before_inbox" THEN saved[p] # "NONE" ELSE Whole(p)

(* Rule 1. *)
OfferManifest(kind, n, p) ==
    /\ Flushed(n) /\ mail[n] \in IF kind = "custody" THEN {"CARRIED"} ELSE {"RELEASED", "SPARE"}
    /\ <<"whole", p, n>> \in wire \/ Bug = "offer_to_anyone"
    /\ Say(kind, n, p)

AckManifest(p, n) ==
    /\ Flushed(p) /\ Say("ack", p, n)
    /\ IF p = Recipient THEN mail[p] # "NONE" /\ {<<"custody", n, p>>, <<"spare", n, p>>} \cap wire # {}
       ELSE mail[p] = "CARRIED" /\ giver[p] = n

Speak == \E hop \in Hops : LET n == hop[1]  p == hop[2] IN
    \/ SayWhole(p, n) /\ Log(<<"SayWhole", p, n>>)
    \/ \E kind \in {"custody", "spare"} : OfferManifest(kind, n, p) /\ Log(<<"OfferManifest", n, p, kind>>)
    \/ AckManifest(p, n) /\ Log(<<"AckManifest", p, n>>)

-----------------------------------------------------------------------------
(* The blocks. *)

Wants(p) ==
    /\ p \notin Old /\ mail[p] # "COVERED"
    /\ p = Recipient => mail[p] = "NONE" \/ Bug = "ignore_stub"

MayGive(n, b) == b \in blocks[n] /\ (Bug = "only_whole_files" => Whole(n))

TakeBlock(p, b) ==
    /\ b \in Share[p] \ blocks[p] /\ Wants(p) /\ 0 \in blocks[p] \cup {b}
    /\ blocks' = [blocks EXCEPT ![p] = @ \cup {b}] /\ UNCHANGED synced /\ OnlyBlocks

PassBlock(n, p, b) == MayGive(n, b) /\ TakeBlock(p, b)

FlushBlocks(n) ==
    synced[n] # blocks[n] /\ synced' = [synced EXCEPT ![n] = blocks[n]] /\ UNCHANGED blocks /\ OnlyBlocks

(* Rules 3 and 5. At worst the blocks are gone from the disk at once. *)
DropBlocks(n) ==
    /\ blocks[n] # {}
    /\ \/ mail[n] \notin Stored /\ saved[n] \notin Stored
       \/ Bug = "drop_before_flush" /\ mail[n] \notin Stored
       \/ Bug = "drop_under_spare" /\ mail[n] = "SPARE"
    /\ blocks' = [blocks EXCEPT ![n] = {}] /\ synced' = [synced EXCEPT ![n] = {}] /\ OnlyBlocks

-----------------------------------------------------------------------------
(* The manifest as mail. *)

(* Rule 2. *)
MayStore(p) == Whole(p) \/ p \in Old \/ Bug = "trust_own_word"

TakeCustody(n, p) ==
    /\ <<"custody", n, p>> \in wire /\ p \notin {Sender, Recipient}
    /\ mail[p] = "SPARE" \/ (mail[p] = "NONE" /\ MayStore(p))
    /\ Set(p, "CARRIED") /\ giver' = [giver EXCEPT ![p] = n] /\ OnlyMail

KeepManifest(n, p) ==
    /\ {<<"custody", n, p>>, <<"spare", n, p>>} \cap wire # {} /\ p \notin Old \cup {Recipient} /\ MayStore(p)
    /\ \/ mail[p] = "NONE" /\ Become(p, "SPARE")
       \/ mail[p] = "CLOSED" /\ Become(p, "RELEASED")

(* Rule 4. *)
TakeIn ==
    /\ Wants(Recipient) /\ mail[Recipient] # "INBOX" /\ Become(Recipient, "INBOX")
    /\ Whole(Recipient) \/ (Bug = "show_a_part" /\ synced[Recipient] # {})
    /\ Bug = "wait_for_mail" => \E n \in Node : mail[n] \in Stored /\ <<n, Recipient>> \in Hops

(* Rule 5: only an ack is a promise. *)
HearManifestAck(n, p) ==
    /\ <<"ack", p, n>> \in wire \/ (Bug = "whole_releases" /\ <<"whole", p, n>> \in wire)
    /\ IF p = Recipient THEN mail[n] \in Stored /\ Become(n, "CLOSED")
       ELSE mail[n] = "CARRIED" /\ Become(n, "RELEASED")

FlushManifest(n) ==
    /\ ~Flushed(n) /\ saved' = [saved EXCEPT ![n] = mail[n]]
    /\ arrivals' = arrivals + IF mail[n] = "INBOX" THEN 1 ELSE 0
    /\ UNCHANGED <<mail, blocks, synced, giver, wire, receipt, calm>>

LetGo(n) ==
    \/ mail[n] = "SPARE" /\ Become(n, "NONE")
    \/ mail[n] = "RELEASED" /\ Become(n, "CLOSED")

(* By a program or a cancel, and not flushed at once. *)
CloseFile == mail[Recipient] = "INBOX" /\ Flushed(Recipient) /\ Become(Recipient, "CLOSED")

WriteFileReceipt ==
    Arrived /\ ~receipt /\ receipt' = TRUE /\ UNCHANGED <<mail, saved, blocks, synced, giver, wire, arrivals, calm>>

HearFileReceipt(n) == receipt /\ n \notin Old \cup {Recipient} /\ mail[n] # "COVERED" /\ Become(n, "COVERED")

-----------------------------------------------------------------------------
(* Faults. *)

(* With "linger" a contact ends at one end at a time, and the other goes on by what it has been told. *)
Ends(IsCut(_, _)) ==
    LET IsGone(from, to) == IsCut(from, to) \/ ("linger" \notin Faults /\ IsCut(to, from))
    IN  /\ wire' = {f \in wire : ~IsGone(f[2], f[3])}
        /\ giver' = [n \in Node |-> IF IsGone(giver[n], n) THEN "" ELSE giver[n]]

EndContact(n, p) ==
    /\ Ends(LAMBDA from, to : from = p /\ to = n) /\ wire' # wire
    /\ UNCHANGED <<mail, saved, blocks, synced, receipt, arrivals, calm>>

(* Any of the blocks that were not flushed may be lost. Those whose parent is lost fail their check. *)
CutPower(n) ==
    /\ Ends(LAMBDA from, to : to = n) /\ Set(n, saved[n])
    /\ \E kept \in SUBSET blocks[n] :
        synced[n] \subseteq kept /\ blocks' = [blocks EXCEPT ![n] = IF 0 \in kept THEN kept ELSE {}]
    /\ UNCHANGED <<saved, synced, receipt, arrivals, calm>>

Suffer ==
    /\ ~calm
    /\ \/ "part" \in Faults /\ \E n, p \in Node : EndContact(n, p) /\ Log(<<"Part", n, p>>)
       \/ "crash" \in Faults /\ \E n \in Node : CutPower(n) /\ Log(<<"Crash", n>>)
       \/ "evict" \in Faults /\ \E n \in Node :
            \/ LetGo(n) /\ Log(<<"LetGo", n>>)
            \/ DropBlocks(n) /\ Log(<<"DropBlocks", n>>)

-----------------------------------------------------------------------------
Init ==
    /\ mail = [n \in Node |-> IF n = Sender THEN "CARRIED" ELSE "NONE"] /\ saved = mail
    /\ blocks = [n \in Node |-> IF n = Sender THEN Block ELSE {}] /\ synced = blocks
    /\ giver = [n \in Node |-> ""] /\ wire = {} /\ receipt = FALSE /\ arrivals = 0 /\ calm = FALSE
    /\ last = <<"Init">>

Act ==
    \/ \E hop \in Hops : LET n == hop[1]  p == hop[2] IN
        \/ \E b \in Block : PassBlock(n, p, b) /\ Log(<<"PassBlock", n, p, b>>)
        \/ TakeCustody(n, p) /\ Log(<<"TakeCustody", p, n>>)
        \/ KeepManifest(n, p) /\ Log(<<"KeepManifest", p, n>>)
        \/ HearManifestAck(n, p) /\ Log(<<"HearManifestAck", n, p>>)
    \/ \E n \in Node :
        \/ FlushBlocks(n) /\ Log(<<"FlushBlocks", n>>)
        \/ FlushManifest(n) /\ Log(<<"Flush", n>>)
        \/ HearFileReceipt(n) /\ Log(<<"HearFileReceipt", n>>)
    \/ TakeIn /\ Log(<<"TakeIn">>)
    \/ "done" \in Faults /\ CloseFile /\ Log(<<"CloseFile">>)
    \/ "receipt" \in Faults /\ WriteFileReceipt /\ Log(<<"WriteFileReceipt">>)

(* No step is disabled by a frame, so saying things first reaches the same stores in fewer states. *)
Work == IF ENABLED Speak THEN Speak ELSE Act
Next == IF ENABLED Speak THEN Speak ELSE Act \/ Suffer
Spec == Init /\ [][Next]_<<vars, last>>

Heal == ~calm /\ calm' = TRUE /\ UNCHANGED <<mail, saved, blocks, synced, giver, wire, receipt, arrivals>>

(* What comes after the arrival is left out. Each step before it makes headway, so one fairness condition serves all. *)
LiveNext == ~Arrived /\ (Next \/ (Heal /\ Log(<<"Heal">>)))
LiveSpec == Init /\ [][LiveNext]_<<vars, last>> /\ WF_vars(~Arrived /\ Work) /\ WF_vars(~Arrived /\ Heal /\ Log(<<"Heal">>))

-----------------------------------------------------------------------------
FileAlwaysHeld == Arrived \/ \E n \in Node : saved[n] = "CARRIED" /\ synced[n] = Block

ManifestHasItsFile == \A n \in Node : {mail[n], saved[n]} \cap Stored # {} => synced[n] = Block

ShownOnlyWhole == mail[Recipient] = "INBOX" /\ Flushed(Recipient) => synced[Recipient] = Block

FileArrivesOnce == arrivals <= 1

(* Carriers drop their parts on this word. *)
WholeMeansArrived == \A n \in Node : <<"whole", Recipient, n>> \in wire => Arrived

FileArrives == <>Arrived

(* False: some fair run has it arrive. *)
NoFairFile == []<>~Arrived
=============================================================================
