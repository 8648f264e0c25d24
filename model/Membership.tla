----------------------------- MODULE Membership -----------------------------
(* How records and signed facts spread, through a removal, a name that     *)
(* comes back, a wipe, and the upgrade from 1.0.                           *)
(*                                                                         *)
(* The thief holds one member's keys. It can hand any robot any copy that  *)
(* it can make or has seen, even a robot that would refuse it a session:   *)
(* a wire, or a carrier that has not heard, would do that for it.          *)
EXTENDS Roster, Journal

CONSTANTS
    Robot,     \* the honest ones
    Links,     \* the pairs that keep meeting
    Founded,   \* how many records there are at the start
    Commands,  \* what the folder does later: <<its last serial, the robot that joins the invite>>
    Awaited,   \* the names from before the fleet had an authority
    Old,       \* the robots that start without keys
    Writers,   \* the robots and boards that have one fact each
    Wiped,     \* those of which one may be wiped
    Forgeries  \* how many copies the thief may place

VARIABLES
    member,     \* each robot's state, as in Blank
    commanded,  \* how many commands have run
    adopted,    \* the forgeries that a robot held in its own name, or a board's, when it got its keys
    left        \* how many forgeries and wipes are still to come

vars == <<member, commanded, adopted, left>>
View == vars

Blank == [keyed |-> FALSE, roster |-> {}, ended |-> FALSE, store |-> {},
          invite |-> 0,     \* the last serial in its invite
          early |-> {},     \* the ids of boards' facts that it held when it got its keys
          heard |-> {},     \* every record that it has been given; only the properties read this
          barred |-> {}]    \* ids that it knows without holding them; only planted bugs add any

MadeBy(count) == IF count = 0 THEN Founded ELSE Commands[count][1]
Made == MadeBy(commanded)
RecordFact == [s \in Serials |-> Sign(Fact(Authority, "record " \o ToString(s)), 1, Authority)]
Records(store) == {s \in Serials : RecordFact[s] \in store}
Ids(store) == {Id(c) : c \in store}

(* A robot that takes over a removed name is off until it has its invite. *)
OwnRecord == [r \in Robot |-> Highest({s \in Serials : Kind(s) = "Robot" /\ Says(s) = r})]
IsOn(r) == OwnRecord[r] <= Made
IsOwn(r, roster, name) == name = r \/ r \in Keepers(roster, name)
Written == [r \in Robot |-> {Fact(name, "value") : name \in {w \in Writers : IsOwn(r, 1..Founded, w)}}]
OwnSigned(r, c) == Sign(c, IF c.by = r THEN 1 ELSE 2, r)

-----------------------------------------------------------------------------
(* Takes in the records and the upgrade facts that the store holds. *)
Absorb(m, records) ==
    LET roster == Learn(m.roster, records)
        ready == {c.by : c \in {d \in m.store : d.what = "ready" /\ d.version = 1 /\ RightlySigned(roster, d)}}
    IN  [m EXCEPT !.roster = roster, !.heard = @ \cup records,
                  !.ended = @ \/ SaysEnded(roster) \/ Awaited \subseteq ready]

(* Stores the later records that it knows. An heir's waits until it has cause to vouch. *)
Publish(r, m) ==
    LET vouches == \E c \in m.store : c.version = 2 /\ c.signer = r /\ HasRemoval(m.roster, c.by)
        due == {RecordFact[s] : s \in {t \in m.roster : t > Founded /\ (Kind(t) = "Heir" => vouches)}}
    IN  [m EXCEPT !.store = @ \cup {c \in due : Id(c) \notin Ids(m.store)}]

(* "When the roster changes": each fact whose signer no longer may sign it, and each unsigned one *)
(* whose writer is removed, or is a board that has come to this robot since it got its keys.      *)
Review(r, m, byInvite) ==
    LET keeps(c) == r \in Keepers(m.roster, c.by)
        isVoid(c) == IF IsSigned(c) THEN ~RightlySigned(m.roster, c)
                     ELSE HasRemoval(m.roster, c.by) \/ (Id(c) \in m.early /\ keeps(c))
        void == IF Bug = "no_review" THEN {} ELSE {c \in m.store : isVoid(c)}
        mine == {c \in void : keeps(c) \/ (byInvite /\ r \in Heirs(m.roster, c.by) /\ c.what # "ready")}
    IN  [m EXCEPT !.store = (@ \ void) \cup {Sign(c, 2, r) : c \in mine},
                  !.barred = IF Bug = "aside_stays_known" THEN @ \cup Ids(void \ mine) ELSE @]

InInvite(r, serial) == {s \in 1..serial : Kind(s) = "Heir" => Name(s) = r}

FirstKeys(r, m, serial) ==
    LET told == Absorb([m EXCEPT !.keyed = TRUE, !.invite = serial], InInvite(r, serial) \cup Records(m.store))
        own == {c \in m.store : IsOwn(r, told.roster, c.by)}
        right == {c \in m.store \ own : RightlySigned(told.roster, c)}
        kept == {Bare(c) : c \in {d \in (m.store \ own) \ right : ~EndsUpgrade(d)}}
        ready == IF r \in Awaited /\ ~SaysEnded(told.roster) THEN {Fact(r, "ready")} ELSE {}
        signed == [told EXCEPT !.store = {OwnSigned(r, c) : c \in own \cup ready} \cup right \cup kept,
                               !.early = Ids({c \in kept : Is(told.roster, c.by, "Board")})]
    IN  Publish(r, Review(r, Absorb(signed, {}), TRUE))

Joined(r, m, serial) ==
    IF ~m.keyed THEN FirstKeys(r, m, serial)
    ELSE Publish(r, Review(r, Absorb([m EXCEPT !.invite = serial], InInvite(r, serial)), TRUE))

(* A robot without keys takes anything whose id is new. *)
Received(r, m, c) ==
    LET same == {d \in m.store : Id(d) = Id(c)}
        stored == [m EXCEPT !.store = (@ \ same) \cup {c}]
        replaces == RightlySigned(m.roster, c) /\ Bug # "first_copy_stays" /\ \A d \in same : ~IsSigned(d)
    IN  IF ~m.keyed THEN (IF same = {} THEN stored ELSE m)
        ELSE IF Id(c) \in m.barred \/ (same # {} /\ ~replaces) THEN m
        ELSE IF Bug = "board_on_any_link" /\ ~IsSigned(c) /\ r \in Keepers(m.roster, c.by)
             THEN [m EXCEPT !.store = @ \cup {Sign(c, 2, r)}]
        ELSE IF Verdict(m.roster, m.ended, c) # "taken"
             THEN (IF Bug = "refused_stays_known" THEN [m EXCEPT !.barred = @ \cup {Id(c)}] ELSE m)
        ELSE IF c.by = Authority THEN Review(r, Absorb(stored, Records({c})), FALSE)
        ELSE IF c.what = "ready" THEN Absorb(stored, {})
        ELSE stored

(* What it sends, and what its Digests list. *)
Shared(m) == IF m.ended /\ Bug # "no_keeping_back" THEN {c \in m.store : IsSigned(c)} ELSE m.store

MayMeet(p, r) ==
    /\ {p, r} \in Links /\ IsOn(p) /\ IsOn(r)
    /\ IF member[p].keyed /\ member[r].keyed
       THEN Bug = "shun_the_unaware" => Ousts(member[p].heard) = Ousts(member[r].heard)
       ELSE ~member[p].ended /\ ~member[r].ended

-----------------------------------------------------------------------------
Change(r, m) == member' = [member EXCEPT ![r] = m] /\ member' # member

Command ==
    /\ commanded < Len(Commands) /\ commanded' = commanded + 1
    /\ LET r == Commands[commanded'][2]
       IN  /\ member[r].keyed \/ ~IsOn(r)
           /\ Change(r, Joined(r, member[r], MadeBy(commanded')))
           /\ Log(<<"Command", r, {Kind(s) \o " " \o Name(s) : s \in (Made + 1)..MadeBy(commanded')}>>)
    /\ UNCHANGED <<adopted, left>>

(* Its invite may have been made before the latest commands. *)
GetKeys(r, count) ==
    /\ r \in Old /\ ~member[r].keyed /\ Change(r, FirstKeys(r, member[r], MadeBy(count)))
    /\ adopted' = adopted \cup Ids({c \in member[r].store : c.what = "lie" /\ (c.by = r \/ Is(Serials, c.by, "Board"))})
    /\ UNCHANGED <<commanded, left>> /\ Log(<<"GetKeys", r, MadeBy(count)>>)

Lacks(p, r) ==
    IF ~MayMeet(p, r) THEN {}
    ELSE LET listed == Ids(Shared(member[r])) IN {c \in Shared(member[p]) : Id(c) \notin listed}

Spread(p, r, c) ==
    Change(r, Received(r, member[r], c)) /\ UNCHANGED <<commanded, adopted, left>> /\ Log(<<"Spread", p, r, c>>)

(* It joins again with its last invite, or with its first. *)
Wipe(r, serial) ==
    /\ left.wipes > 0 /\ member[r].keyed /\ serial >= OwnRecord[r] /\ Change(r, FirstKeys(r, Blank, serial))
    /\ left' = [left EXCEPT !.wipes = @ - 1] /\ UNCHANGED <<commanded, adopted>> /\ Log(<<"Rejoin", r, serial>>)

(* The id of a record can be foretold. Any other true id has to be seen first. *)
Forgeable ==
    LET seen == UNION {member[r].store : r \in {p \in Robot : IsOn(p)}}
        bodies == {Bare(c) : c \in seen} \cup {Bare(RecordFact[s]) : s \in Serials \ (1..Founded)}
                  \cup {Fact(name, "lie") : name \in Writers \cup {Thief}}
                  \cup {Fact(name, "ready") : name \in Awaited \cap {Thief}}
    IN  seen \cup bodies \cup {Sign(c, version, Stolen) : c \in bodies, version \in 1..2}
        \cup {RecordFact[s] : s \in {t \in 1..Made : t > Founded \/ Name(t) = Thief}}

Place(r, c) ==
    /\ IsOn(r) /\ Change(r, Received(r, member[r], c))
    /\ left' = [left EXCEPT !.forgeries = @ - 1] /\ UNCHANGED <<commanded, adopted>> /\ Log(<<"Forge", r, c>>)

Forge == left.forgeries > 0 /\ \E c \in Forgeable, r \in Robot : Place(r, c)

Init ==
    /\ member = [r \in Robot |->
           LET m == [Blank EXCEPT !.store = Written[r]]
           IN  IF r \in Old \/ OwnRecord[r] > Founded THEN m ELSE FirstKeys(r, m, Founded)]
    /\ commanded = 0 /\ adopted = {} /\ left = [forgeries |-> Forgeries, wipes |-> 1]
    /\ last = <<"Init">>

Next ==
    \/ Command \/ Forge
    \/ \E p, r \in Robot : \E c \in Lacks(p, r) : Spread(p, r, c)
    \/ \E r \in Robot, count \in 0..commanded : GetKeys(r, count)
    \/ \E r \in Wiped : \E serial \in {Founded, member[r].invite} : Wipe(r, serial)

(* Weak fairness for Spread, since the other steps run out. TLC is much slower with WF_vars. *)
Quiet == \A p, r \in Robot : \A c \in Lacks(p, r) : Received(r, member[r], c) = member[r]
Spec == Init /\ [][Next]_<<vars, last>> /\ ([]<>Quiet \/ []<><<TRUE>>_vars)

-----------------------------------------------------------------------------
Keyed == {r \in Robot : member[r].keyed}
Vouched(r) == {c \in member[r].store : IsSigned(c)}
NoWipe == left'.wipes = left.wipes

(* The names for which the thief could speak: its own, and those whose keeper or heir it is at the start. *)
ThiefsNames ==
    {Thief} \cup {name \in Writers : Stolen \in Keepers(1..Founded, name) \cup Heirs(1..Founded, name)}

VouchedIsGenuine ==
    \A r \in Keyed : \A c \in Vouched(r) :
        c.by \notin ThiefsNames => c.signer # Stolen /\ (c.what = "lie" => Id(c) \in adopted)

(* A robot that knows the writer's key, and is sent the true fact, then holds it. *)
TrueFactGetsIn ==
    \A w, r \in Keyed : \A c \in {OwnSigned(w, d) : d \in Written[w]} :
        RightlySigned(member[r].roster, c) => c \in Received(r, member[r], c).store

RostersAgree == \A p, r \in Keyed : member[p].heard = member[r].heard => member[p].roster = member[r].roster

RemovalIsFinal ==
    \A r \in Keyed : Ousts(member[r].heard) => ~RightlySigned(member[r].roster, Sign(Fact(Thief, "lie"), 1, Stolen))

RemovedKeyIsGone ==
    \A r \in Keyed : Ousts(member[r].heard) => \A c \in member[r].store : c.signer # Stolen

NothingUnsignedAfterEnd ==
    [][\A r \in Keyed : member[r].ended /\ NoWipe =>
           member'[r].ended /\ \A c \in member'[r].store \ member[r].store : IsSigned(c)]_vars

Neighbours == {pair \in Keyed \X Keyed : {pair[1], pair[2]} \in Links}

WordSpreads == <>[](\A pair \in Neighbours : Ousts(member[pair[1]].heard) = Ousts(member[pair[2]].heard))

UpgradeEnds == <>[](Awaited \subseteq Keyed => \A r \in Keyed : member[r].ended)

SameVouchedFacts ==
    <>[](\A pair \in Neighbours :
             member[pair[1]].ended /\ member[pair[2]].ended => Ids(Vouched(pair[1])) = Ids(Vouched(pair[2])))

(* False, as docs/security.md says: a forgery from before a robot had its keys stays. *)
NoForgeryIsAdopted == [](adopted = {})
=============================================================================
