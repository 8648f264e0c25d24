------------------------------- MODULE Blocks -------------------------------
(* The frames of docs/blocks.md in one contact, between a giver and a      *)
(* taker. Each frame arrives once, in any order. Either end may drop the   *)
(* file, and get it or room for it again. Block 0 is the parent of the     *)
(* others, and each block is two Pieces.                                   *)
EXTENDS Integers, FiniteSets, Journal

CONSTANTS
    Block,
    Drops,  \* how often the file is dropped, at either end
    Bug

VARIABLES giving, taking, frames, drops

vars == <<giving, taking, frames, drops>>
View == vars

Parts == {1, 2}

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

OfferFile ==
    /\ giving.has /\ ~giving.offered /\ (IsConfirmed({"Waybill", "Withdrawal"}) \/ Bug = "offer_at_once")
    /\ Send("Waybill", 0, 0) /\ Giver([giving EXCEPT !.offered = TRUE])

HearProgress(f) ==
    IF ~giving.offered \/ (f.about < giving.serial /\ Bug # "ignore_serial") THEN frames' = frames \ {f} /\ Giver(giving)
    ELSE /\ Giver([giving EXCEPT !.serial = f.about, !.standing = f.detail])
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
    /\ IsNext(b) /\ giving.has /\ Send("Piece", b, giving.due[b])
    /\ Giver([giving EXCEPT !.due[b] = IF @ = 1 THEN 2 ELSE 0])

SendLacks(b) ==
    /\ IsNext(b) /\ ~giving.has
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
    /\ 0 \in taking.has \cup taking.asked \cup {b}
    /\ Send("Want", b, 0) /\ Taker([taking EXCEPT !.asked = @ \cup {b}])

Answered(state, b) == [state EXCEPT !.asked = @ \ {b}, !.come[b] = {}]

(* A block that comes before its parent is dropped, and so is wanted again. *)
HearPiece(f) ==
    LET b == f.about
        checks == taking.standing = "taking" /\ 0 \in taking.has \cup {b}
    IN  /\ frames' = frames \ {f}
        /\ Taker(IF b \notin taking.asked THEN taking
                 ELSE IF taking.come[b] \cup {f.detail} # Parts THEN [taking EXCEPT !.come[b] = @ \cup {f.detail}]
                 ELSE IF checks THEN [Answered(taking, b) EXCEPT !.has = @ \cup {b}]
                 ELSE IF Bug = "ask_only_once" THEN taking
                 ELSE Answered(taking, b))

HearLacks(f) == frames' = frames \ {f} /\ Taker([Answered(taking, f.about) EXCEPT !.listed = @ \ {f.about}])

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

Spec == Init /\ [][Next]_<<vars, last>>

-----------------------------------------------------------------------------
(* Neither end needs a timer: the two fall silent only when the taker has every block. *)
BlocksNeverStall == taking.has = Block \/ ENABLED Work
=============================================================================
