----------------------------- MODULE FleetTime -----------------------------
(* Which claims move a robot's fleet time. Stamps.tla has what facts do    *)
(* with it.                                                                *)
(*                                                                         *)
(* A claim is a peer's fleet time, or the robot's own synchronised wall    *)
(* clock. A robot moves forward to one that is within its reach, or that   *)
(* two sources agree on. One robot's wall clock may be wild, and may be    *)
(* mended.                                                                 *)
(*                                                                         *)
(* Every running clock keeps pace with true time, so the model holds true  *)
(* time still, at Right. A power-off that nothing timed then shows as a    *)
(* fleet time that has fallen by a Night.                                  *)
EXTENDS Integers, FiniteSets, Journal

CONSTANTS
    Node,
    New,       \* those that may start without calendar time
    Clocked,   \* those whose wall clock may become synchronised, and right
    Wild,      \* the one whose wall clock may first be wild
    Errors,    \* by how much
    Restarts,  \* how many power-offs and wipes there may be
    Bug

VARIABLES
    clock,     \* each robot's, as Fresh shows
    wall,      \* what its wall clock says, or Unset
    misled,    \* for the properties: the sources that have told it a time ahead of the truth
    restarts

vars == <<clock, wall, misled, restarts>>
View == vars

Hour == 1   Night == 2   Year == 6
Origin == 0   Calendar == 10   Right == 20   Ceiling == 40
Unset == -1

Fresh == [time    |-> Origin,
          dated   |-> FALSE,  \* it has had calendar time
          vouched |-> FALSE,  \* its wall clock has agreed with its fleet time, since the boot and the last long move
          agreed  |-> FALSE,  \* a peer ever has
          doubted |-> {}]     \* each source's last claim in this boot, if far from its fleet time

Near(x, y) == x - y <= Hour /\ y - x <= Hour

(* A clock that is merely synchronised must not shorten the reach: after a *)
(* night's power-off, the robot could then not follow even that clock.     *)
Reach(n) ==
    IF ~clock[n].dated \/ Bug = "unbounded_drag" THEN 2 * Ceiling
    ELSE IF clock[n].vouched \/ (Bug = "hour_if_synchronised" /\ wall[n] # Unset) THEN Hour
    ELSE Year

(* A robot's own name stands for its wall clock. *)
Seconded(c, source, claim) ==
    \E d \in c.doubted : d.claim = claim /\ (d.source # source \/ Bug = "one_source_twice")

Leaps(n, source, claim) ==
    LET c == clock[n]
    IN  /\ claim > c.time /\ (claim <= Ceiling \/ Bug = "no_ceiling")
        /\ claim - c.time <= Reach(n) \/ Seconded(c, source, claim)

(* The two must agree with each other, since any new robot says much less. *)
StepsBack(n, source, claim) ==
    LET c == clock[n]
        MuchLess(x) == x # Unset /\ c.time - x > Year
    IN  /\ ~c.agreed /\ source # n /\ MuchLess(claim) /\ MuchLess(wall[n])
        /\ claim = wall[n] \/ Bug = "back_on_any_two"

Hear(n, source, claim) ==
    LET c == clock[n]
        time == IF Leaps(n, source, claim) THEN claim ELSE IF StepsBack(n, source, claim) THEN wall[n] ELSE c.time
        claims == {d \in c.doubted : d.source # source} \cup {[source |-> source, claim |-> claim]}
    IN  /\ clock' = [clock EXCEPT ![n] =
                [time    |-> time,
                 dated   |-> c.dated \/ time >= Calendar,
                 vouched |-> (source = n /\ Near(claim, time)) \/ (c.vouched /\ (Near(c.time, time) \/ Bug = "stale_vouch")),
                 agreed  |-> c.agreed \/ (source # n /\ Near(claim, time)),
                 doubted |-> {d \in claims : d.claim > time}]]
        /\ misled' = [misled EXCEPT ![n] = IF claim > Right THEN @ \cup {source} ELSE @]
        /\ UNCHANGED <<wall, restarts>>

SetWall(n, reading) == wall' = [wall EXCEPT ![n] = reading] /\ UNCHANGED <<clock, misled, restarts>>

Reboot(n, c) ==
    /\ restarts < Restarts /\ restarts' = restarts + 1
    /\ clock' = [clock EXCEPT ![n] = c] /\ misled' = [misled EXCEPT ![n] = {}]
    /\ UNCHANGED wall

AfterNight(c) == [c EXCEPT !.time = IF c.dated THEN @ - Night ELSE @, !.vouched = FALSE, !.doubted = {}]

-----------------------------------------------------------------------------
Init ==
    /\ \E new \in SUBSET New :
        clock = [n \in Node |-> IF n \in new THEN Fresh ELSE [Fresh EXCEPT !.time = Right, !.dated = TRUE]]
    /\ \E error \in Errors : wall = [n \in Node |-> IF n = Wild THEN Right + error ELSE Unset]
    /\ misled = [n \in Node |-> {}] /\ restarts = 0 /\ last = <<"Init">>

Next == \E n \in Node :
    \/ \E peer \in Node \ {n} :
        /\ Hear(n, peer, clock[peer].time)
        /\ IF StepsBack(n, peer, clock[peer].time) THEN Log(<<"StepBack", n, clock[peer].time, peer>>)
           ELSE Log(<<"HearPeer", n, clock[peer].time, peer>>)
    \/ wall[n] # Unset /\ Hear(n, n, wall[n]) /\ Log(<<"HearWall", n, wall[n]>>)
    \/ n \in Clocked \cup {Wild} /\ wall[n] # Right /\ SetWall(n, Right) /\ Log(<<"Synchronise", n>>)
    \/ Reboot(n, AfterNight(clock[n])) /\ Log(<<"Night", n>>)
    \/ n \in New /\ Reboot(n, Fresh) /\ Log(<<"Wipe", n>>)

Spec == Init /\ [][Next]_<<vars, last>>

-----------------------------------------------------------------------------
Hears(n) == last'[1] \in {"HearPeer", "HearWall", "StepBack"} /\ last'[2] = n

(* One wrong source moves a robot with calendar time no further than its reach. *)
DragIsBounded == [][\A n \in Node :
    LET reach == IF clock[n].vouched THEN Hour ELSE Year
    IN  Hears(n) /\ clock[n].dated /\ Cardinality(misled'[n]) <= 1 /\ clock'[n].time > Right
            => clock'[n].time <= clock[n].time + reach]_<<vars, last>>

LeavesHeadroom == \A n \in Node : clock[n].time <= Ceiling

(* A new robot, or one that is up to a year behind, takes the right time from any one source. *)
TakesRightTime == [][\A n \in Node :
    Hears(n) /\ last'[3] = Right /\ (~clock[n].dated \/ clock[n].time >= Right - Year)
        => clock'[n].time >= Right]_<<vars, last>>

BackOnlyToTruth == [][\A n \in Node :
    Hears(n) /\ clock'[n].time < clock[n].time => clock'[n].time = Right]_<<vars, last>>

(* Must be false: a new robot takes a wild time, and is then a second source for it. *)
NoEcho == [](\A n \in Node \ (New \cup {Wild}) : clock[n].time <= Right + Year)
=============================================================================
