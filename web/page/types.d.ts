// What the server sends: see views.py, playing.py and studying.py.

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
  ending: string | null;
}

interface Move {
  seat: number;
  move: string;
  text: string;
}

interface Table {
  game: string;
  title: string;
  players: number;
  names: string[];
  rules_text: string;
  moves: Move[];
}

interface Series extends Table {
  revision: number;
  person: number | null;
  position: Position;
  why_not: Record<string, string>;
  score: { losses: number[]; draws: number; unfinished: number };
  number: number;
  dealer: number;
  can_take_back: boolean;
}

interface Study extends Table {
  positions: Position[];
}

interface Verdict {
  number: number;
  seat: number;
  move: string;
  best: string;
  cost: number;
  error: number;
  blunder: boolean;
  blame: number | null;
}

interface Opinion {
  move: string;
  probability: number;
  blame: number | null;
  error: number | null;
}

interface Variant {
  title: string;
  text: string;
  default_players: number;
  max_players: number;
  defaults: { max_moves: number; ranks: number; take: (number | string)[]; hand_size?: number };
}

interface OpenGame {
  id: string;
  game: string;
  names: string[];
  moves: number;
  over: boolean;
  study: boolean;
}

interface Setup {
  games: Record<string, Variant>;
  agents: { name: string; tables: [string, number][] | null }[];
  open: OpenGame[];
}
