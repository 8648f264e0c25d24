------------------------------- MODULE Blocks -------------------------------
(* The frames of docs/blocks.md in one contact, between a giver and a      *)
(* taker. Each frame arrives once, in any order. Either end may drop the   *)
(* file, and get it or room for it again. Block 0 is the parent of 1, and  *)
(* that of the others. Each block is two Pieces.                           *)
EXTENDS Integers, FiniteSets, Journal

CONSTANTS
    Block,
    Drops,    \* how often the file is dropped, at either end, or a Progress is repeated
    AsTines,  \* whether to make the choices that the page leaves open as tines does, and not the simplest way
    Bug

VARIABLES giving, taking, frames, drops

vars == <<giving, taking, frames, drops>>
View == vars

Parts == {1, 2}
Parents(b) == IF b = 0 THEN {} ELSE IF b = 1 THEN {0} ELSE {1}

(* A frame that is like one on its way gets another `copy`, so that both arrive. *)
Sent(kind, about, detail) ==
    {[kind |-> kind, about |-> about, detail |-> detail,
      copy |-> CHOOSE copy \in 0..Cardinality(frames) :
          [kind |-> kind, about |-> about, detail |-> detail, copy |-> copy] \notin frames]}

Send(kind, about, detail) == frames' = frames \cup Sent(kind, about, detail)
Giver(next) == giving' = next /\ UNCHANGED <<taking, drops>>
Taker(next) == taking' = next /\ UNCHANGED <<giving, drops>>

-----------------------------------------------------------------------------
(* The giver. `due` is the next Piece of each block that is wanted, or 0. *)

IsConfirmed(kinds) == ~\E f \in frames : f.kind \in kinds

(* tines offers a file whose blocks have all been damaged, as it still has the manifest. *)
OfferFile ==
    /\ (giving.has \/ AsTines) /\ ~giving.offered /\ (IsConfirmed({"Waybill", "Withdrawal"}) \/ Bug = "offer_at_once")
    /\ Send("Waybill", 0, 0) /\ Giver([giving EXCEPT !.offered = TRUE])

(* tines serves only a peer that is taking the file, and lists every block again when it next is. *)
Serves == giving.has /\ (AsTines => giving.standing = "taking")

HearProgress(f) ==
    IF ~giving.offered \/ (f.about < giving.serial /\ Bug # "ignore_serial") THEN frames' = frames \ {f} /\ Giver(giving)
    ELSE /\ Giver([giving EXCEPT !.serial = f.about, !.standing = f.detail,
                                 !.listed = IF AsTines /\ f.detail # "taking" THEN {} ELSE @])
         /\ frames' = (frames \ {f}) \cup
              IF f.detail = "manifest" /\ (Bug = "manifest_on_change" => giving.standing # "manifest")
              THEN Sent("Manifest", 0, 0) ELSE {}

ListBlock(b) ==
    /\ giving.has /\ giving.standing = "taking" /\ b \notin giving.listed
    /\ Bug = "list_before_waybill" \/ IsConfirmed({"Waybill"})
    /\ Bug = "relist_at_once" \/ ~\E f \in frames : f.kind = "Lacks" /\ f.about = b
    /\ Send("Holds", b, 0) /\ Giver([giving EXCEPT !.listed = @ \cup {b}])

HearWant(f) == frames' = frames \ {f} /\ Giver([giving EXCEPT !.due[f.about] = IF @ # 0 /\ Bug = "merge_wants" THEN @ ELSE 1])

IsNext(b) == giving.due[b] # 0 /\ \A lower \in Block : lower < b => giving.due[lower] = 0

SendPiece(b) ==
    /\ IsNext(b) /\ Serves /\ Send("Piece", b, giving.due[b])
    /\ Giver([giving EXCEPT !.due[b] = IF @ = 1 THEN 2 ELSE 0])

SendLacks(b) ==
    /\ IsNext(b) /\ ~Serves
    /\ IF Bug = "lack_in_silence" THEN UNCHANGED frames ELSE Send("Lacks", b, 0)
    /\ Giver([giving EXCEPT !.due[b] = 0, !.listed = @ \ {b}])

Regain == ~giving.has /\ Giver([giving EXCEPT !.has = TRUE]) /\ UNCHANGED frames

-----------------------------------------------------------------------------
(* The taker. `come` has the Pieces of each block that it has asked for. *)

Stand(state, standing) == [state EXCEPT !.standing = standing, !.serial = @ + 1]
Tell(standing) == Sent("Progress", taking.serial + 1, standing)

HearWaybill(f) ==
    /\ Taker([Stand(taking, taking.standing) EXCEPT !.offered = TRUE])
    /\ frames' = (frames \ {f}) \cup Tell(taking.standing)

HearWithdrawal(f) ==
    /\ frames' = frames \ {f}
    /\ Taker([taking EXCEPT !.offered = FALSE, !.listed = {}, !.asked = {}, !.come = [b \in Block |-> {}]])

FindRoom ==
    /\ taking.offered /\ taking.standing = "later"
    /\ Taker(Stand(taking, "manifest")) /\ frames' = frames \cup Tell("manifest")

HearManifest(f) ==
    IF ~taking.offered \/ taking.standing # "manifest" THEN frames' = frames \ {f} /\ Taker(taking)
    ELSE Taker(Stand(taking, "taking")) /\ frames' = (frames \ {f}) \cup Tell("taking")

HearHolds(f) == frames' = frames \ {f} /\ Taker([taking EXCEPT !.listed = IF taking.offered THEN @ \cup {f.about} ELSE @])

WantBlock(b) ==
    /\ taking.standing = "taking" /\ b \in taking.listed \ (taking.asked \cup taking.has)
    /\ Parents(b) \subseteq taking.has \cup taking.asked
    /\ Send("Want", b, 0) /\ Taker([taking EXCEPT !.asked = @ \cup {b}])

Answered(state, b) == [state EXCEPT !.asked = @ \ {b}, !.come[b] = {}]

(* A block that comes before its parent is dropped, and so is wanted again. In tines it waits for that. *)
Put(state, b) ==
    IF b \notin state.asked \/ state.come[b] # Parts THEN state
    ELSE IF state.standing = "taking" /\ Parents(b) \subseteq state.has THEN [Answered(state, b) EXCEPT !.has = @ \cup {b}]
    ELSE IF AsTines /\ state.standing = "taking" /\ Parents(b) \subseteq state.asked THEN state
    ELSE IF Bug = "ask_only_once" THEN state
    ELSE Answered(state, b)

RECURSIVE PutFrom(_, _)
PutFrom(state, b) == IF b \in Block THEN PutFrom(Put(state, b), b + 1) ELSE state

HearPiece(f) ==
    LET b == f.about
    IN  /\ frames' = frames \ {f}
        /\ Taker(IF b \notin taking.asked \/ f.detail \in taking.come[b] THEN taking
                 ELSE LET next == [taking EXCEPT !.come[b] = @ \cup {f.detail}]
                      IN  IF next.come[b] = Parts THEN PutFrom(next, b) ELSE next)

HearLacks(f) ==
    frames' = frames \ {f} /\ Taker(PutFrom([Answered(taking, f.about) EXCEPT !.listed = @ \ {f.about}], 0))

-----------------------------------------------------------------------------
GiverDrops == giving.has /\ giving' = [giving EXCEPT !.has = FALSE] /\ UNCHANGED <<taking, frames>>

WithdrawFile ==
    /\ giving.offered /\ Send("Withdrawal", 0, 0) /\ UNCHANGED taking
    /\ giving' = [giving EXCEPT !.has = FALSE, !.offered = FALSE, !.serial = 0, !.standing = "no", !.listed = {}]

(* What was listed and what was asked for belong to the contact, and outlast the file. *)
TakerDrops ==
    /\ taking.offered /\ taking.standing = "taking" /\ frames' = frames \cup Tell("later") /\ UNCHANGED giving
    /\ taking' = [Stand(taking, "later") EXCEPT
                     !.has = {},
                     !.listed = IF Bug = "forget_listed" THEN {} ELSE @,
                     !.come = IF Bug = "forget_pieces" THEN [b \in Block |-> {}] ELSE @]

(* tines says `taking` again as its count of blocks changes. *)
RepeatProgress ==
    /\ AsTines /\ taking.offered /\ taking.standing = "taking" /\ UNCHANGED giving
    /\ taking' = Stand(taking, "taking") /\ frames' = frames \cup Tell("taking")

Init ==
    /\ giving = [has |-> TRUE, offered |-> FALSE, serial |-> 0, standing |-> "no", listed |-> {},
                 due |-> [b \in Block |-> 0]]
    /\ taking = [has |-> {}, offered |-> FALSE, serial |-> 0, standing |-> "later", listed |-> {}, asked |-> {},
                 come |-> [b \in Block |-> {}]]
    /\ frames = {} /\ drops = 0 /\ last = <<"Init">>

Hear(f) ==
    CASE f.kind = "Waybill" -> HearWaybill(f)
      [] f.kind = "Withdrawal" -> HearWithdrawal(f)
      [] f.kind = "Progress" -> HearProgress(f)
      [] f.kind = "Manifest" -> HearManifest(f)
      [] f.kind = "Holds" -> HearHolds(f)
      [] f.kind = "Want" -> HearWant(f)
      [] f.kind = "Piece" -> HearPiece(f)
      [] f.kind = "Lacks" -> HearLacks(f)

Work ==
    \/ \E f \in frames : Hear(f) /\ Log(<<"HearFrame", f.kind, f.about, f.detail>>)
    \/ \E b \in Block :
        \/ ListBlock(b) /\ Log(<<"ListBlock", b>>)
        \/ WantBlock(b) /\ Log(<<"WantBlock", b>>)
        \/ SendPiece(b) /\ Log(<<"SendPiece", b, giving.due[b]>>)
        \/ SendLacks(b) /\ Log(<<"SendLacks", b>>)
    \/ OfferFile /\ Log(<<"OfferFile">>)
    \/ Regain /\ Log(<<"Regain">>)
    \/ FindRoom /\ Log(<<"FindRoom">>)

Next ==
    \/ Work
    \/ /\ drops < Drops /\ drops' = drops + 1
       /\ \/ GiverDrops /\ Log(<<"DropBlocks", "the giver">>)
          \/ WithdrawFile /\ Log(<<"WithdrawFile">>)
          \/ TakerDrops /\ Log(<<"DropBlocks", "the taker">>)
          \/ RepeatProgress /\ Log(<<"RepeatProgress">>)

Spec == Init /\ [][Next]_<<vars, last>>

-----------------------------------------------------------------------------
(* Neither end needs a timer: the two fall silent only when the taker has every block. *)
BlocksNeverStall == taking.has = Block \/ ENABLED Work
=============================================================================
