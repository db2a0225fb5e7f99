// What the server sends: see views.py, playing.py, studying.py and standings.py.

type Child = import("./preact.js").Child;

interface Position {
  viewer: number | null;
  hands: string[][];
  hand_sizes: number[];
  trumps: string[];
  pile: string[];
  take_size: number;
  removed: string[];
  stock_size: number;
  turned: string | null;
  mover: number | null;
  phase: "lead" | "respond" | "load" | "over";
  legal: string[];
  moves: number;
  outcome: "loss" | "draw" | "unfinished" | null;
  blamed: number[];
}

interface Move {
  seat: number;
  name: string;
  move: string;
  text: string;
}

interface House {
  max_moves: number | string;
  ranks: number | string;
  hand_size?: number | string;
  take: (number | string)[];
  old_pile: string;
}

interface Rules {
  game: string;
  players: number;
  rules: House;
  title: string;
  rulebook: { heading: string; text: string; cards: string[] }[];
}

/** The loser's seat, or null while the game runs. */
type Result = number | "draw" | "unfinished" | null;

interface KeptGame {
  number: number;
  result: Result;
  date: number | null;
  open: boolean;
  moves: number;
  undos: number;
  /** The moves that it took over from another game, or null if it was dealt. */
  played_on: number | null;
}

interface About {
  id: string;
  game: string;
  players: number;
  names: string[];
  person: number | null;
  study: boolean;
  date: number;
  games: KeptGame[];
}

interface Damaged {
  id: string;
}

interface Series extends Rules, About {
  revision: number;
  specs: (string | null)[];
  level: string | null;
  not_counted: string | null;
  dealer: number;
  position: Position;
  moves: Move[];
  lessons: string[];
  why_not: Record<string, string>;
  can_take_back: boolean;
}

interface Study extends Rules {
  names: string[];
  person: number | null;
  undos: number;
  moves: Move[];
  positions: Position[];
  ending: string;
}

interface Verdict {
  number: number;
  seat: number;
  move: string;
  best: string;
  cost: number;
  blunder: boolean;
  close: boolean;
  blame: number;
  /** The best first. */
  options: Choice[];
  why_not: Record<string, string>;
}

interface Choice {
  move: string;
  blame: number;
  cost: number;
  error: number;
  close: boolean;
}

interface Opinion {
  options: (Choice & { probability: number })[];
  caveat: string;
}

interface Standing {
  game: string;
  players: number;
  level: string;
  recent: number;
  lost: number;
  shared: number;
  suggested: string;
  rated: number;
  needed: number;
  rating: { rating: number; low: number; high: number } | null;
}

interface Setup {
  games: Record<string, Rules & { default_players: number; max_players: number }>;
  agents: { name: string; tables: [string, number][] | null; rules: Record<number, House> }[];
  levels: Record<string, string>;
  max_moves: number;
  max_upload: number;
}
