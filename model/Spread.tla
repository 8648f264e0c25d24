------------------------------- MODULE Spread -------------------------------
(* Spares beside custody, as docs/spread.md gives them. Every step, fault  *)
(* and property of Custody.tla stays, and this adds to them.               *)
(*                                                                         *)
(* A Tender that offers custody is a "mail" frame whose body goes unused,  *)
(* and the verdict `ack` is an "ack" frame. Likelihood and room only make  *)
(* a node decline a step, which it always may.                             *)
(*                                                                         *)
(* A slip is a frame to nobody, which any node may hear from then on. So   *)
(* is the word Arrived, which stands in for the receipt of plain mail.     *)
(* Receipts.tla shows that a trusted slip covers only the mail it means.   *)
EXTENDS Custody

CONSTANTS
    Old,        \* the nodes without the feature, such as 1.0 robots
    Decliners,  \* those that do not carry
    Keepers,    \* those that keep the recipient as their board
    Hops        \* <<n, p>>: n may give mail to p

Carries(n, m) == n \notin Decliners \/ n = To[m]
OnlyStores == UNCHANGED <<disk, given, net, clock, sentAt, dropped, unread>>
OnlySays == UNCHANGED <<store, disk, given, clock, sentAt, dropped, unread>>

-----------------------------------------------------------------------------
(* Spares. *)

(* It notes no offer, so no carrier's ack can count. The recipient gets its mail by Offer. *)
GiveSpare(n, p, m) ==
    /\ State(n, m) \in {"CARRIED", "RELEASED", "SPARE"} /\ Flushed(n, m) /\ Purged(n)
    /\ n \notin Old /\ p \notin {n, To[m]}
    /\ p \notin Old \/ Bug = "spare_to_old"
    /\ net' = net \cup {Frame(IF p \in Old THEN "mail" ELSE "spare", n, p, m, Age(n, m))}
    /\ UNCHANGED offered /\ OnlySays

MayKeep(f, age) ==
    /\ f.kind \in {"mail", "spare"} /\ age <= Lifetime
    /\ f.to \notin Old \cup Decliners \cup {To[f.mail]} /\ Purged(f.to)

Put(f, state, age, via) ==
    Write(f.to, [store[f.to] EXCEPT ![f.mail] = Copy(state, clock - age, via)], offered) /\ OnlyStores

(* Also what was offered as custody. A copy from the Past earns nobody an ack. *)
KeepSpare(f, age) ==
    /\ MayKeep(f, age) /\ ~Known(f.to, f.mail)
    /\ Put(f, IF f.to \in Keepers THEN "CARRIED" ELSE "SPARE", age, Past)

(* By its body it has the age of the frame, and by its id that of the spare. *)
Promote(f, age) ==
    /\ MayKeep(f, age) /\ f.kind = "mail" /\ f.to # From[f.mail]
    /\ State(f.to, f.mail) = "SPARE" \/ (Bug = "promote_released" /\ State(f.to, f.mail) = "RELEASED")
    /\ Put(f, "CARRIED", age, f.from)

(* Custody taken unasked, so that a 1.0 carrier may be given the mail. It earns nobody an ack. *)
Adopt(n, m) ==
    /\ State(n, m) = "SPARE" /\ Purged(n)
    /\ Write(n, [store[n] EXCEPT ![m] = Copy("CARRIED", @.born, Past)], offered) /\ OnlyStores

Evict(n, m) ==
    /\ n \notin Old /\ Purged(n)
    /\ \/ State(n, m) = "SPARE" /\ Write(n, Without(n, m), offered)
       \/ /\ State(n, m) = "RELEASED" \/ (Bug = "evict_custody" /\ State(n, m) = "CARRIED")
          /\ Write(n, IF Bug = "evict_without_stub" THEN Without(n, m) ELSE With(n, m, "CLOSED"), offered)
    /\ OnlyStores

(* Any stub will do, which is more than a node allows itself. *)
HoldAgain(f, age) ==
    /\ MayKeep(f, age) /\ State(f.to, f.mail) = "CLOSED" /\ Bug # "never_hold_again"
    /\ Put(f, IF Bug = "hold_again_as_spare" THEN "SPARE" ELSE "RELEASED", age, Nobody)

(* Only a bug gives an ack that Custody.tla does not. *)
AckWrongly(f) ==
    /\ \/ Bug = "ack_spare" /\ f.kind = "spare" /\ State(f.to, f.mail) = "SPARE"
       \/ Bug = "decliner_acks" /\ f.kind = "mail" /\ ~Carries(f.to, f.mail)
    /\ Reply("ack", f) /\ UNCHANGED offered /\ OnlySays

-----------------------------------------------------------------------------
(* Slips. *)

Slip(m) == Frame("slip", Nobody, Nobody, m, 0)

WriteReceipt(m) ==
    /\ To[m] \notin Old /\ Known(To[m], m) /\ (Flushed(To[m], m) \/ Bug = "receipt_before_flush")
    /\ net' = net \cup {Slip(m)} /\ UNCHANGED offered /\ OnlySays

(* The one new excuse for losing mail. At the recipient, a cancel is a Done. *)
WriteCancel(m) ==
    /\ From[m] \notin Old /\ sentAt[m] # Never
    /\ net' = net \cup {Slip(m)} /\ dropped' = dropped \cup {m}
    /\ UNCHANGED <<store, disk, given, offered, clock, sentAt, unread>>

Clear(n, m) ==
    /\ Slip(m) \in net /\ n \notin Old /\ Purged(n)
    /\ State(n, m) \in {"CARRIED", "RELEASED", "SPARE"}
    /\ Write(n, With(n, m, "CLOSED"), offered) /\ OnlyStores

(* On the word Arrived, a custodian only lets go of custody. *)
HearArrived(n, m) ==
    /\ Slip(m) \in net /\ n \notin Old /\ Purged(n) /\ State(n, m) = "CARRIED"
    /\ Write(n, With(n, m, "RELEASED"), offered) /\ OnlyStores

-----------------------------------------------------------------------------
(* Under `spread`, the ack of a carrier without the feature releases nothing. *)
ModeFor(f, mode) ==
    IF mode # "SPREAD" THEN mode
    ELSE IF f.from \in Old /\ Bug # "release_to_old" THEN "EPIDEMIC" ELSE "CUSTODY"

Bodies == {f \in net : f.kind \in {"mail", "spare"}}
OnHop == last'[1] \in {"Offer", "OfferBlind"} => <<last'[2], last'[3]>> \in Hops

SpreadSpeak ==
    \/ Speak /\ OnHop
    \/ \E hop \in Hops, m \in Mail :
        GiveSpare(hop[1], hop[2], m) /\ net' # net /\ Step(<<"GiveSpare", hop[1], hop[2], m>>)
    \/ Bug # "" /\ \E f \in Bodies : AckWrongly(f) /\ net' # net /\ Step(<<"Ack", f>>)
    \/ Fault("receipt") /\ \E m \in Mail : WriteReceipt(m) /\ net' # net /\ Step(<<"WriteReceipt", m>>)

SpreadAct ==
    \/ Act /\ last'[1] # "Release" /\ (last'[1] = "Receive" => Carries(last'[2].to, last'[2].mail))
    \/ \E f \in {g \in net : g.kind = "ack"} : \E mode \in Modes[f.to] :
        Release(f, ModeFor(f, mode)) /\ Step(<<"Release", f, mode>>)
    \/ \E f \in Bodies : \E age \in ArrivalAges(f) :
        \/ KeepSpare(f, age) /\ Step(<<"KeepSpare", f>>)
        \/ Promote(f, age) /\ Step(<<"Promote", f>>)
        \/ HoldAgain(f, age) /\ Step(<<"HoldAgain", f>>)
    \/ \E f \in Bodies : Promote(f, Age(f.to, f.mail)) /\ Step(<<"PromoteById", f>>)
    \/ \E n \in Node, m \in Mail :
        \/ Fault("evict") /\ Evict(n, m) /\ Step(<<"Evict", n, m>>)
        \/ Fault("adopt") /\ Adopt(n, m) /\ Step(<<"Adopt", n, m>>)
        \/ HearArrived(n, m) /\ Step(<<"HearArrived", n, m>>)
        \/ Clear(n, m) /\ Step(<<"Clear", n, m>>)
    \/ Fault("cancel") /\ \E m \in Mail \ dropped : WriteCancel(m) /\ Step(<<"WriteCancel", m>>)

SpreadSpec == Init /\ [][SpreadSpeak \/ SpreadAct \/ Suffer]_<<vars, arrivals, last>>

(* As EagerSpec. *)
EagerSpreadNext == IF ENABLED SpreadSpeak THEN SpreadSpeak ELSE SpreadAct \/ Suffer
EagerSpreadSpec == Init /\ [][EagerSpreadNext]_<<vars, arrivals, last>>

-----------------------------------------------------------------------------
(* What must hold, besides all that must in Custody.tla. *)

(* It would take a spare as custody, and could never drop it. *)
OldGetsOnlyCustody ==
    [][\A f \in net' \ net :
        f.kind = "mail" /\ f.from \in Node /\ f.to \in Old \ {To[f.mail]} => State(f.from, f.mail) = "CARRIED"]_vars

(* So that there is always somebody who hands out spares. *)
SpreadKeepsCustody ==
    \A m \in Mail \ dropped :
        Within(m, Lifetime) /\ From[m] \notin Old /\ (\A n \in Node \ Old : Modes[n] = {"SPREAD"}) =>
            Known(To[m], m) \/ \E n \in Node \ Old : State(n, m) = "CARRIED"
=============================================================================
