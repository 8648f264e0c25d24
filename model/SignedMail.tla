----------------------------- MODULE SignedMail -----------------------------
(* One signed message, whose acks are believed, and what a removal does to *)
(* it. Custody.tla has the rules for mail among honest robots, with their  *)
(* faults. Here an offer and its ack are one step, and nothing fails.      *)
(*                                                                         *)
(* Records and upgrade facts reach each robot in any order, or never. The  *)
(* thief takes what it is offered, acks in any name, and throws it away.   *)
EXTENDS Roster, Journal

CONSTANTS
    Robot,    \* the honest ones, all with keys
    Founded,  \* how many records they start with
    Awaited,  \* those that are not known to have keys at the start
    Routes    \* the message is one of these: <<its observer, its signer, its recipient>>

VARIABLES
    carrier,  \* each robot's roster, and its copy
    letter,   \* the message
    arrived,  \* whether it has been in its recipient's inbox
    posed     \* whether the thief was given it in another's name, where nothing proves a name

vars == <<carrier, letter, arrived, posed>>
View == vars

RosterOf(r) == carrier[r].roster
Ended(r) == Awaited = {} \/ SaysEnded(RosterOf(r))
HasKeys(r, name) == Is(RosterOf(r), name, "Robot") /\ (Ended(r) \/ name \notin carrier[r].awaits)

(* "Who a peer is": what the ack of a frame from this name counts as. *)
AckFrom(r, contact, name) ==
    LET roster == RosterOf(r)
        believed == IF name = letter.to THEN "recipient" ELSE "carrier"
    IN  IF contact = "a named session"
        THEN IF Entry(roster, Thief) = StolenRecord /\ (name = Thief \/ Bug = "any_name_in_session")
             THEN believed ELSE "impostor"
        ELSE IF ~Ended(r) /\ ~Is(roster, name, "Removal") /\ ~HasKeys(r, name)
        THEN IF letter.key = 0 \/ Bug = "anonymous_ack_closes" THEN believed ELSE "carrier"
        ELSE IF contact = "a wire" /\ Is(roster, name, "Robot")
        THEN IF Bug = "wire_ack_closes" THEN believed ELSE "carrier"
        ELSE "impostor"

Offers(r, name) == carrier[r].state = "CARRIED" \/ (carrier[r].state = "RELEASED" /\ name = letter.to)

(* It notes the entry under which it knew the carrier, since the name may pass to a new robot. *)
Acked(r, name, as) ==
    IF as = "recipient" THEN [carrier[r] EXCEPT !.state = "DELIVERED", !.taker = 0]
    ELSE [carrier[r] EXCEPT !.state = "RELEASED", !.taker = Entry(RosterOf(r), name)]

(* "When the roster changes", for mail. *)
Reviewed(k) ==
    LET void == CASE Bug = "close_only_removed" -> Verdict(k.roster, TRUE, letter) = "removed"
                  [] OTHER -> ForRemoved(k.roster, letter) \/ ~RightlySigned(k.roster, letter)
        gone == CASE Bug = "never_take_back" -> FALSE
                  [] Bug = "take_back_if_absent" -> Is(k.roster, Name(k.taker), "Removal")
                  [] OTHER -> Entry(k.roster, Name(k.taker)) # k.taker
    IN  IF k.state \in {"CARRIED", "RELEASED", "INBOX"} /\ void THEN [k EXCEPT !.state = "CLOSED", !.taker = 0]
        ELSE IF k.state = "RELEASED" /\ gone THEN [k EXCEPT !.state = "CARRIED", !.taker = 0]
        ELSE k

Takes(r) == carrier[r].state = "NONE" /\ Verdict(RosterOf(r), Ended(r), letter) = "taken"
Stored(r) == [carrier[r] EXCEPT !.state = IF r = letter.to THEN "INBOX" ELSE "CARRIED"]

-----------------------------------------------------------------------------
(* A carrier acks only its first copy. The recipient acks every one, even once it has closed its own. *)
Hand(p, r) ==
    /\ p # r /\ Offers(p, r) /\ (Takes(r) \/ (r = letter.to /\ carrier[r].state # "NONE"))
    /\ carrier' = [carrier EXCEPT ![r] = IF Takes(r) THEN Stored(r) ELSE @,
                                  ![p] = Acked(p, r, IF r = letter.to THEN "recipient" ELSE "carrier")]
    /\ arrived' = (arrived \/ r = letter.to) /\ UNCHANGED <<letter, posed>>

Steal(r, contact, name) ==
    /\ name # r /\ Offers(r, name) /\ AckFrom(r, contact, name) # "impostor"
    /\ carrier' = [carrier EXCEPT ![r] = Acked(r, name, AckFrom(r, contact, name))]
    /\ posed' = (posed \/ contact = "a wire" \/ (contact = "an anonymous session" /\ name # Thief))
    /\ UNCHANGED <<letter, arrived>>

(* The thief may have a copy, and may give it to anyone. *)
Plant(r) ==
    /\ Takes(r) /\ carrier' = [carrier EXCEPT ![r] = Stored(r)]
    /\ arrived' = (arrived \/ r = letter.to) /\ UNCHANGED <<letter, posed>>

HearRecord(r, s) ==
    /\ carrier' = [carrier EXCEPT ![r] = Reviewed([@ EXCEPT !.roster = Learn(@, {s})])]
    /\ UNCHANGED <<letter, arrived, posed>>

HearOfKeys(r, name) ==
    /\ ~Ended(r) /\ carrier' = [carrier EXCEPT ![r].awaits = @ \ {name}] /\ UNCHANGED <<letter, arrived, posed>>

(* Its sender knows that the recipient has keys, so it is an envelope. Mail from a board is plain. *)
Init ==
    /\ \E route \in Routes :
           LET plain == [Fact(route[1], "message") EXCEPT !.to = route[3]]
           IN  letter = IF Is(1..Founded, route[1], "Board") THEN Sign(plain, 2, route[2])
                        ELSE Sign([plain EXCEPT !.key = Entry(1..Founded, route[3])], 1, route[2])
    /\ carrier = [r \in Robot |->
           [roster |-> 1..Founded, awaits |-> Awaited \ ({r} \cup IF r = letter.signer THEN {letter.to} ELSE {}),
            state |-> IF r = letter.signer THEN "CARRIED" ELSE "NONE", taker |-> 0]]
    /\ arrived = FALSE /\ posed = FALSE /\ last = <<"Init">>

Contacts == {"a named session", "an anonymous session", "a wire"}

Next == \E r \in Robot :
    \/ \E p \in Robot : Hand(p, r) /\ Log(<<"Hand", p, r>>)
    \/ \E contact \in Contacts, name \in Robot \cup {Thief} :
           Steal(r, contact, name) /\ Log(<<"Steal", r, contact, name>>)
    \/ Plant(r) /\ Log(<<"Plant", r, letter>>)
    \/ \E s \in Serials \ (RosterOf(r) \cup 1..Founded) :
           HearRecord(r, s) /\ Log(<<"HearRecord", r, Kind(s), Name(s)>>)
    \/ \E name \in carrier[r].awaits \cap {letter.to} : HearOfKeys(r, name) /\ Log(<<"HearOfKeys", r, name>>)

Spec == Init /\ [][Next]_<<vars, last>>

-----------------------------------------------------------------------------
Heard(r) == Ousts(RosterOf(r))
AmongHonest == letter.signer # Stolen /\ letter.to # Thief

DeliveredIsTrue == AmongHonest /\ (\E r \in Robot : carrier[r].state = "DELIVERED") => arrived

Recovered ==
    AmongHonest /\ (\A r \in Robot : carrier[r].state = "RELEASED" => Heard(r)) =>
        arrived \/ \E r \in Robot : carrier[r].state = "CARRIED"

MailIsTakenBack == ~posed => Recovered

RemovedMailIsClosed ==
    \A r \in Robot : ~AmongHonest /\ Heard(r) => carrier[r].state \notin {"CARRIED", "RELEASED", "INBOX"}

(* False, as docs/security.md says: what the thief took in another's name is not taken back. *)
AllMailIsTakenBack == []Recovered
=============================================================================
